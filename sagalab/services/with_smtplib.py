"""Each connection that `smtplib` opens and each mail that it sends is a fault point."""

import smtplib
from contextlib import ExitStack
from email import message_from_bytes, message_from_string
from functools import partial
from typing import Any

from sagalab.faults import Fault, Point
from sagalab.runtime.watch import Watch, exposed, replace, shielded
from sagalab.services import mail
from sagalab.services.calls import Call

CLIENTS = ("SMTP", "SMTP_SSL", "LMTP")


class Connecting(Call):
    def _point(self, refused: bool = False) -> Point:
        return super()._point(refused)._replace(faults=(Fault.FAIL, Fault.OUTAGE))

    def _count(self) -> None:
        """It changes nothing."""


def intercept(watch: Watch, stack: ExitStack) -> None:
    for name in CLIENTS:
        client = getattr(smtplib, name, None)
        if client is None:  # Python was built without TLS
            continue
        if not (isinstance(client, type) and client.__module__ == "smtplib"):
            replace(stack, smtplib, name, partial(_mocked, client))
        elif name == "SMTP":
            _stand_in_front(client, "connect", _connect, stack)
            _stand_in_front(client, "sendmail", _sendmail, stack)
            # The real `send_message` calls `sendmail`, and a mock does not.
            if vars(client)["send_message"].__module__ != "smtplib":
                _stand_in_front(client, "send_message", _send_message, stack)


def _stand_in_front(client: Any, name: str, around: Any, stack: ExitStack) -> None:
    """`around` gets the method as the instance would give it, so a mock is given no `self`."""
    method = vars(client)[name]

    def wrapper(instance: Any, /, *args: Any, **more: Any) -> Any:
        bound = method.__get__(instance, client) if hasattr(type(method), "__get__") else method
        return around(bound, *args, **more)

    replace(stack, client, name, wrapper)


def _connect(original: Any, *args: Any, **more: Any) -> Any:
    connect = partial(original, *args, **more)
    if not exposed():
        return connect()
    refused = partial(ConnectionRefusedError, 111, "Connection refused")
    call = Connecting(mail.SERVER, "SMTP.connect", "", refused, refused, reads=True)
    call.words = lambda _: "None"
    return call.make(connect)


def _sendmail(original: Any, /, *args: Any, **more: Any) -> Any:
    send = partial(original, *args, **more)
    if not exposed():
        return send()
    given = dict(zip(("from_addr", "to_addrs", "msg"), args, strict=False)) | more
    text, to = given["msg"], given["to_addrs"]
    message = message_from_bytes(text) if isinstance(text, bytes) else message_from_string(text)
    return _call([to] if isinstance(to, str) else to, message).make(send)


def _send_message(original: Any, /, msg: Any, *args: Any, **more: Any) -> Any:
    send = partial(original, msg, *args, **more)
    return _call(msg.get_all("To", []), msg).make(send) if exposed() else send()


def _call(to: Any, message: Any) -> Call:
    body = [each.get_payload() for each in message.walk() if not each.is_multipart()]
    return mail.call(to, message.get("Subject", ""), "\n".join(map(str, body)), connects=False)


def _mocked(client: Any, *args: Any, **more: Any) -> Any:
    return _Mocked(_connect(client, *args, **more))


class _Mocked:
    """In front of the test's own stand-in for an SMTP client."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def __enter__(self) -> "_Mocked":
        with shielded():
            return _Mocked(self._client.__enter__())

    def __exit__(self, *error: Any) -> None:
        with shielded():
            self._client.__exit__(*error)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._client, name)
        return partial(_quietly, value) if callable(value) else value

    def sendmail(self, *args: Any, **more: Any) -> Any:
        return _sendmail(self._client.sendmail, *args, **more)

    def send_message(self, *args: Any, **more: Any) -> Any:
        return _send_message(self._client.send_message, *args, **more)


def _quietly(method: Any, /, *args: Any, **more: Any) -> Any:
    with shielded():
        return method(*args, **more)
