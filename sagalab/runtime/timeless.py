"""Whether code would do the same at any other time: it has used neither the clock nor chance.

The lab's clock is read through `time_machine`, whichever function the code calls, and through
`execution.now`. Both report here.
"""

import random
import sys
from collections.abc import Callable
from contextvars import ContextVar
from traceback import walk_stack
from typing import Any

# They read the clock for somebody else.
GO_BETWEENS = ("time_machine", "celery.app.base", "sagalab.runtime.", "sagalab.services.clock")
# They read it only for their own records, such as the age of a connection.
BOOKKEEPERS = (
    *("celery.app.trace.", "celery.backends.", "logging.", "threading."),
    *("sqlalchemy.pool.", "django.db.backends.base.base.", "django.db.backends.utils."),
)

_trial: ContextVar["Timeless | None"] = ContextVar("timeless", default=None)


class Timeless:
    """Runs a function. Afterwards it is true if neither the clock nor chance played a part."""

    def __init__(self, function: Callable[[], object]) -> None:
        self._function, self._holds = function, False

    def __call__(self) -> None:
        _trial.set(self)
        self._holds, dice = True, random.getstate()
        self._function()
        self._holds &= dice == random.getstate()

    def __bool__(self) -> bool:
        return self._holds


def report_reads(clock: Any) -> None:
    """`clock` is what `time_machine.travel` gives."""
    read = clock.time_ns

    def time_ns() -> Any:
        clock_is_read()
        return read()

    clock.time_ns = time_ns


def clock_is_read() -> None:
    if _trial.get():
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe()))
        reader = next((each for each in modules if not each.startswith(GO_BETWEENS)), "")
        if not f"{reader}.".startswith(BOOKKEEPERS):
            depends_on_the_moment()


def depends_on_the_moment() -> None:
    if trial := _trial.get():
        trial._holds = False
