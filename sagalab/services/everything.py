"""Standing in front of each library that the app may use."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module

from sagalab.runtime.watch import Watch
from sagalab.services import machine, unseen
from sagalab.services.imports import when_imported
from sagalab.services.stores import Stores

# For each module that the app may import: the one here that stands in front of it.
CALLERS = {
    "requests": "with_requests",
    "httpx": "with_httpx",
    "urllib3": "with_urllib3",
    "botocore.client": "with_botocore",
    "smtplib": "with_smtplib",
    "django.core.mail": "with_django_mail",
    "flask_mail": "with_flask_mail",
}
KEEPERS = {
    "redis": "with_redis",
    "django.core.cache.backends.base": "with_django_cache",
    "django.core.mail": "with_django_mail",
    "moto.core": "with_moto",
}


def keep(watch: Watch, stack: ExitStack) -> Callable[[], None]:
    """For a whole search. The result puts each service back as it is now."""
    stores = Stores(watch)
    stack.callback(stores.put_back)
    when_imported(KEEPERS, partial(_call, "keep", stores, stack), stack)
    return stores.put_back


def intercept(watch: Watch, stack: ExitStack) -> None:
    """For one run, in front of the mocks that `given` has made."""
    machine.intercept(watch, stack)
    unseen.intercept(watch, stack)
    intercept_calls(watch, stack)


def intercept_calls(watch: Watch, stack: ExitStack) -> None:
    """Only HTTP and mail. With no fault, each call goes on to whatever would have answered it."""
    when_imported(CALLERS, partial(_call, "intercept", watch, stack), stack)


def uses_django() -> bool:
    conf = sys.modules.get("django.conf")
    return bool(conf and conf.settings.configured)


def _call(function: str, first: object, stack: ExitStack, module: str) -> None:
    getattr(import_module(f"{__package__}.{module}"), function)(first, stack)
