"""Standing in front of each library that the app may use."""

import sys
from contextlib import ExitStack
from importlib import import_module

from sagalab.runtime.watch import Watch, installed
from sagalab.services import machine, unseen


def intercept(watch: Watch, stack: ExitStack) -> None:
    machine.intercept(watch, stack)
    unseen.intercept(watch, stack)
    used = [name for name in ("requests", "httpx") if installed(name)]
    for name in [*used, "django"] if uses_django() else used:
        import_module(f"{__package__}.with_{name}").intercept(watch, stack)


def uses_django() -> bool:
    conf = sys.modules.get("django.conf")
    return bool(conf and conf.settings.configured)
