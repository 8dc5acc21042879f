"""Django's mail is a fault point. Its cache is named as unseen, since locks often live there."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from django.conf import settings
from django.core import mail
from django.core.mail.backends import locmem
from django.utils.module_loading import import_string

from sagalab.runtime.watch import Watch, exposed, wrap
from sagalab.services.calls import Call
from sagalab.services.unseen import named

CACHE = "Django's cache, or a lock in it"
CACHE_METHODS = ("add", "get", "set", "delete", "incr", "touch", "has_key")


def intercept(watch: Watch, stack: ExitStack) -> None:
    wrap(stack, locmem.EmailBackend, "send_messages", _send)
    for backend in {each["BACKEND"] for each in settings.CACHES.values()}:
        if not backend.endswith(("DatabaseCache", "DummyCache")):
            for method in CACHE_METHODS:
                wrap(stack, import_string(backend), method, partial(named, watch, CACHE))


def remember_mail() -> Callable[[], None]:
    """The result puts `mail.outbox` back as it is now."""
    before = list(getattr(mail, "outbox", ()))

    def put_back() -> None:
        getattr(mail, "outbox", [])[:] = before

    return put_back


def _send(original: Callable[..., int], backend: Any, messages: list[Any]) -> int:
    if not exposed():
        return original(backend, messages)
    subjects = f"({', '.join(repr(str(each.subject)) for each in messages)})"
    errors = ConnectionRefusedError, TimeoutError
    try:
        sent: int = Call("mail server", "send_mail", subjects, *errors).make(
            partial(original, backend, messages)
        )
    except errors:
        if not backend.fail_silently:
            raise
        return 0
    return sent
