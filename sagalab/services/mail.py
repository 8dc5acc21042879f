"""What is the same for a mail from any library. Its errors are those that `smtplib` raises."""

from collections.abc import Iterable
from functools import partial
from smtplib import SMTPDataError, SMTPServerDisconnected
from typing import Any, NoReturn

from sagalab.faults import Fault, injected
from sagalab.services.calls import Call

SERVER = "mail server"


def call(to: Iterable[Any], subject: object, body: object, connects: bool = True) -> Call:
    """With `connects`, the call also opens the connection."""
    refused = partial(ConnectionRefusedError, 111, "Connection refused")
    closed = partial(SMTPServerDisconnected, "Connection unexpectedly closed")
    sent = {"to": [str(each) for each in to], "subject": str(subject), "body": body}
    errors = refused if connects else closed, closed
    arguments = f"({str(subject)!r})"
    return Call(SERVER, "send_mail", arguments, *errors, (Fault.TRY_LATER,), _try_later, sent=sent)


def _try_later(code: int) -> NoReturn:
    raise injected(SMTPDataError(code, b"4.3.0 Try again later"))
