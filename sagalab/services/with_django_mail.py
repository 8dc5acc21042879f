"""Each mail that a Django backend sends is a fault point, whichever backend it is."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from django.core.mail.backends import filebased
from django.core.mail.backends.base import BaseEmailBackend

from sagalab.faults import Fault, Point, is_injected
from sagalab.runtime.watch import Watch, exposed, replace, shielded, wrap
from sagalab.services import mail
from sagalab.services.calls import Call
from sagalab.services.stores import Stores

DJANGOS = "django.core.mail.backends."


def intercept(watch: Watch, stack: ExitStack) -> None:
    def attribute(backend: Any, name: str) -> Any:
        """This also reaches a backend whose class has not been imported yet."""
        value = object.__getattribute__(backend, name)
        return partial(_send, watch, backend, value) if name == "send_messages" else value

    replace(stack, BaseEmailBackend, "__getattribute__", attribute)


def keep(stores: Stores, stack: ExitStack) -> None:
    module = sys.modules["django.core.mail"]
    before, files = list(getattr(module, "outbox", ())), set[Path]()

    def name_file(original: Callable[[Any], str], backend: Any) -> str:
        if not Path(name := original(backend)).exists():
            files.add(Path(name))
        return name

    def put_back() -> None:
        getattr(module, "outbox", [])[:] = before
        while files:
            files.pop().unlink(missing_ok=True)

    wrap(stack, filebased.EmailBackend, "_get_filename", name_file)
    stores.put_backs.append(put_back)


class ThroughOwnBackend(Call):
    """The app's own backend may only pass a mail on: to a table, a task or an HTTP service.

    Those have fault points of their own, and no mail server's errors. The run with no fault shows
    which kind it is.
    """

    def __init__(self, call: Call, backend: Any, watch: Watch) -> None:
        super().__init__(**vars(call))
        self.kind, self.watch = type(backend), watch

    def _act(self, action: Callable[[], Any], fault: Fault | None) -> Any:
        watch = self.watch
        before = watch.contacts, watch.points
        with shielded(False):
            answer = action()
        if (watch.contacts, watch.points) != before and not watch.examined:
            watch.relays.add(self.kind)
        return answer

    def _point(self, refused: bool = False) -> Point:
        point = super()._point(refused)
        return point._replace(faults=()) if self.kind in self.watch.relays else point

    def _end(self, fault: Fault | None, answer: Any = None, error: Exception | None = None) -> None:
        if fault or self.kind not in self.watch.relays:
            super()._end(fault, answer, error)


def _send(watch: Watch, backend: Any, send: Any, email_messages: Any) -> Any:
    """Django's own backends send one mail at a time, so a batch can fail in the middle."""
    modules = [each.__module__ for each in type(backend).__mro__]
    if not (exposed() and email_messages) or f"{DJANGOS}smtp" in modules:
        return send(email_messages)  # for SMTP, `smtplib` has the fault points
    messages = list(email_messages)
    if modules[0].startswith(DJANGOS):
        return sum(_attempt(_call([each]), backend, partial(send, [each])) for each in messages)
    call = ThroughOwnBackend(_call(messages), backend, watch)
    return _attempt(call, backend, partial(send, messages))


def _call(messages: list[Any]) -> Call:
    to = [address for each in messages for address in each.recipients()]
    subject, body = (
        "; ".join(str(getattr(each, part)) for each in messages) for part in ("subject", "body")
    )
    return mail.call(to, subject, body)


def _attempt(call: Call, backend: Any, send: Callable[[], int]) -> int:
    try:
        sent: int = call.make(send)
    except OSError as error:
        if not (is_injected(error) and getattr(backend, "fail_silently", False)):
            raise
        return 0
    return sent
