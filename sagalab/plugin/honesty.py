"""A search must not pass for the wrong reason, so the run with no fault is examined first."""

import re
from collections.abc import Callable
from itertools import zip_longest
from traceback import format_exception
from typing import NamedTuple

from sagalab.plugin.trial import Trial
from sagalab.runtime.watch import LabError
from sagalab.search.schedules import Run

VALUES = re.compile(r" set [^;]*|[\w-]*\d[\w-]*")  # a factory in `given` may make new ones
ADVICE = "Does `given` make each fake afresh, and empty each cache or global that the code fills?"


class Trace(NamedTuple):
    """What must be the same when a run is repeated."""

    verdict: list[str]
    effects: list[str]
    fakes: list[object]


def examine(play: Callable[[], Run[Trial]]) -> Run[Trial]:
    """The run with no fault, once it has proved to do something, and to do it every time."""
    __tracebackhide__ = True
    run = play()
    trial, first = run.simulation, _trace(run)
    if run.damage and not trial.failure:  # it never ends, or exits
        return run
    if len(trial.raised) == len(trial.plan.when):
        error = trial.raised[0]
        cause = "".join(format_exception(error)[-1:]).strip()
        why = f"With no fault at all, every function of `when` raised, such as with {cause}"
        raise LabError(why) from error
    if not trial.watch.contacts:
        unseen = "".join(f" It met {each}, which it cannot see." for each in trial.watch.unseen)
        raise LabError(
            "The run with no fault met no commit, message or remote call, so the lab has nothing "
            f"to break. Is the task mocked, or never sent?{unseen}"
        )
    again = play()
    for what, after in _trace(again)._asdict().items():
        for old, new in zip_longest(getattr(first, what), after, fillvalue="nothing"):
            if old != new:
                raise LabError(
                    f"The run with no fault differs when it is repeated, in its {what}: first "
                    f"{str(old)[:300]}, and then {str(new)[:300]}. {ADVICE}"
                )
    return again


def _trace(run: Run[Trial]) -> Trace:
    watch = run.simulation.watch
    effects = [VALUES.sub("", each) for each in watch.effects]
    sizes = [size for _, held in watch.fakes.values() for size in held]
    return Trace(["broken" if run.damage else "sound"], effects, sizes)
