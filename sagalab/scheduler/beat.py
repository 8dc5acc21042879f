"""Beat, without the ticks that would do nothing: forty days have seven million of those.

A job is rehearsed at later ticks, to find the first at which it has work. That assumes only that
work which is overdue stays overdue until something else changes.
"""

import math
import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

from celery import Celery

from sagalab.celery.broker import Message
from sagalab.celery.ticks import Ticks
from sagalab.databases.memory.stores import Store, Version
from sagalab.faults import Point
from sagalab.runtime import execution
from sagalab.runtime.execution import Work
from sagalab.runtime.watch import shielded
from sagalab.scheduler.process import Process
from sagalab.scheduler.state import SharedState

FULL_RATE_RUNS = 60  # in one wait; after these, a job that always has work runs ever more rarely
THINNING = 1.3
FUTILE_RUNS = 24  # with no commit anywhere; after these, each gap is twice the last


class Forecast(NamedTuple):
    """What one rehearsal of a job has shown."""

    busy: bool
    read: Sequence[Store] = ()
    timeless: bool = False  # it would go the same way at any time


class Rehearser(Protocol):
    """What a job needs of the scheduler."""

    now: float
    stores: dict[Store, Version]

    def would_work(self, work: Work, at: float) -> Forecast: ...

    def conditions(self) -> Hashable: ...


@dataclass
class Bounds:
    """What is known of a job's ticks, while all else stays as it is."""

    idle: int = -1  # up to this one
    busy: float = math.inf  # from this one


@dataclass(eq=False)
class Job:
    send: Callable[[], Work]
    ticks: Ticks
    foresight_s: float  # how far ahead the first rehearsal is; with 0, they creep forward
    lifetime_s: float = math.inf  # of a tick's message, should the broker deliver it again
    reads: list[Store] = field(default_factory=list)
    known: dict[Hashable, Bounds] = field(default_factory=dict)
    last_tick: int = 0
    runs: int = 0
    futile_runs: int = 0

    @cached_property
    def work(self) -> Work:
        return self.send()

    @property
    def is_thinned(self) -> bool:
        return self.runs > FULL_RATE_RUNS or self.futile_runs > FUTILE_RUNS

    def next_time(self, scheduler: Rehearser, until: float, thinned: bool = True) -> float | None:
        """When it next has work, if that is by `until`."""
        gap = 1.0
        if thinned and self.is_thinned:
            gap = max(
                THINNING ** (self.runs - FULL_RATE_RUNS), 2 ** (self.futile_runs - FUTILE_RUNS)
            )
        first = max(self.ticks.first_from(scheduler.now), self.last_tick + math.ceil(gap))
        tick = self._first_busy(scheduler, first, self.ticks.last_by(until))
        return None if tick is None else self.ticks.time_of(tick)

    def has_work(self, scheduler: Rehearser) -> bool:
        tick = self.ticks.last_by(scheduler.now)
        return self._first_busy(scheduler, tick, tick) is not None

    def ran(self, now: float) -> None:
        self.last_tick, self.runs = self.ticks.last_by(now), self.runs + 1

    def forget(self) -> None:
        """The next tick sends a new message, and is rehearsed afresh."""
        self.known.clear()
        vars(self).pop("work", None)

    def _first_busy(self, scheduler: Rehearser, first: int, last: int) -> int | None:
        while first <= last:
            bounds = self._bounds(scheduler)
            if bounds.idle >= last:
                break
            if bounds.busy <= max(first, bounds.idle + 1):
                return max(first, int(bounds.busy))
            tick = self._guess(scheduler, bounds, first, last)
            busy, read, timeless = scheduler.would_work(self.work, self.ticks.time_of(tick))
            self.reads += [store for store in dict.fromkeys(read) if store not in self.reads]
            if busy:
                self._bounds(scheduler).busy = tick
            else:
                self._bounds(scheduler).idle = sys.maxsize if timeless else tick
        return None

    def _bounds(self, scheduler: Rehearser) -> Bounds:
        key = (scheduler.conditions(), *[scheduler.stores[store] for store in self.reads])
        return self.known.get(key) or self.known.setdefault(key, Bounds())

    def _guess(self, scheduler: Rehearser, bounds: Bounds, first: int, last: int) -> int:
        """Far ahead, then around the times that the databases mention, then by doubling."""
        low = max(bounds.idle, first - 1)
        doubled = max(1, low - first + 1)
        if bounds.busy == math.inf:
            far = self.ticks.last_by(self.ticks.time_of(last) + self.foresight_s)
            return far if self.foresight_s else min(low + doubled, last)
        high = int(bounds.busy)
        latest = self.ticks.time_of(high)
        moments = (moment for store in self.reads for moment in scheduler.stores[store].moments)
        ticks = [self.ticks.first_from(moment) for moment in moments if moment <= latest]
        if hints := [tick for tick in ticks if low < tick < high and tick > first]:
            return min(hints)
        if high in ticks:
            return high - 1
        return low + max(1, min(doubled, (high - low) // 2))


def lifetime_of(entry: dict[str, Any]) -> float:
    expires = (entry.get("options") or {}).get("expires")
    return expires if isinstance(expires, int | float) else math.inf


def work_of(entry: dict[str, Any], scheduler: SharedState) -> Work:
    """The message that beat would send for an entry of its schedule, ready to run at once."""
    options = (entry.get("options") or {}) | {"expires": None}
    task = entry["task"], entry.get("args"), entry.get("kwargs")

    def send() -> None:
        with shielded():  # and by Celery's own method, since a subclass's may fill an outbox
            Celery.send_task(scheduler.app.celery, *task, **options)

    beat = _Sender(scheduler, Work("beat", "beat", send, key="beat"))
    execution.outside(partial(execution.run, beat.work, beat))
    return scheduler.app.worker.work(beat.message, redelivered=False)


class _Sender(Process):
    """Keeps the message that it is asked to publish."""

    message: Message

    def publish(self, point: Point, message: Message) -> None:
        self.message = message
