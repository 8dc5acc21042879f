"""Flask-Mail opens no connection in a test. Each mail is a fault point all the same."""

from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any

from sagalab.runtime.watch import Watch, exposed, wrap
from sagalab.services import mail


def intercept(watch: Watch, stack: ExitStack) -> None:
    wrap(stack, import_module("flask_mail").Connection, "send", _send)


def _send(original: Any, connection: Any, message: Any, *args: Any, **more: Any) -> Any:
    send = partial(original, connection, message, *args, **more)
    if connection.host or not exposed():  # with a host, `smtplib` has the fault points
        return send()
    return mail.call(sorted(message.send_to), message.subject, message.body).make(send)
