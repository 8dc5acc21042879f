"""The arguments of one `explore`, checked."""

import inspect
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from celery import Celery

from sagalab.faults import Fault
from sagalab.runtime.watch import LabError
from sagalab.search.schedules import STALLS

DAY_S = 86_400
RACES = ("next-request", "overtake", "stall", "overlap", "outrun")
KINDS = {
    **{each: (each,) for each in (*map(str, Fault), *(stall.name for stall in STALLS))},
    "crash": ("crash", "kill-worker"),
    "slow": ("slow", "slow-reply"),
    "race": RACES,
    "races": RACES,
    "duplicate": ("duplicate", "overlap", "outrun"),  # each of them needs a second copy
}


@dataclass(frozen=True)
class Plan:
    celery: Celery
    when: list[Callable[[], object]]
    then: Callable[..., object]
    given: Callable[[], object]
    faults: int
    horizon_s: float
    without: frozenset[str]
    accept: list[str]
    budget_s: float
    only: list[str]  # as the test gave them; `without` has every other kind
    periodic: dict[Callable[[], object], Any]  # each function that cron starts, and how often

    @classmethod
    def checked(cls, *arguments: Any, only: Any = None, periodic: Any = None) -> "Plan":
        __tracebackhide__ = True
        celery, when, then, given, faults, horizon, without, accept, budget = arguments
        if not isinstance(celery, Celery):
            raise LabError(f"celery= takes the Celery app, not {celery!r}.")
        when = list(when) if hasattr(when, "__iter__") and not callable(when) else [when]
        given = given or (lambda: None)
        if not isinstance(periodic := periodic or {}, Mapping):
            raise LabError("periodic= takes a dict, such as {run_jobs: 300} for every 300 seconds.")
        functions = [*(("when", f) for f in when), *(("periodic", f) for f in periodic)]
        for name, function in [("given", given), ("then", then), *functions]:
            if not callable(function):
                raise LabError(f"{name}= takes functions, not {function!r}. Did you call one?")
            if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
                raise LabError(f"Calling {function.__name__} would not run it. Use a plain `def`.")
        if not when:
            raise LabError("when= needs at least one function.")
        if type(faults) is not int or faults < 0:
            raise LabError(f"faults= takes a whole number from 0 up, not {faults!r}.")
        horizon_s = _seconds("horizon", horizon)
        budget_s = math.inf if budget is None else _seconds("budget", budget)
        left_out = _kinds(without)
        if only is not None:
            if not (kept := _kinds(only) - left_out):
                raise LabError("only= leaves no kind of fault to try. For none, use faults=0.")
            left_out = _kinds(KINDS) - kept
        limits = horizon_s, left_out, _list(accept), budget_s, _list(only or ())
        return cls(celery, when, then, given, faults, *limits, dict(periodic))


def _seconds(name: str, given: Any) -> float:
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    if not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
        raise LabError(f"{name}= takes seconds above 0 or a timedelta, not {given!r}.")
    return float(seconds)


def _kinds(given: Collection[str]) -> frozenset[str]:
    kinds = [each.lower().replace("_", "-") for each in _list(given)]
    if unknown := [each for each in kinds if each not in KINDS]:
        raise LabError(f"No kind of fault is called {unknown[0]!r}. Try {', '.join(KINDS)}.")
    return frozenset(name for each in kinds for name in KINDS[each])


def _list(given: Collection[str]) -> list[str]:
    return [str(each).strip() for each in ([given] if isinstance(given, str) else given)]
