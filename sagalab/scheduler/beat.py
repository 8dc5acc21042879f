"""Beat, without the ticks that would do nothing: forty days have seven million of those.

A job is rehearsed at later times to find its first tick with work. That assumes only that
work which is overdue stays overdue until some database changes.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Protocol

from sagalab.databases.memory.stores import Store, Version
from sagalab.runtime.execution import Work

FAR_S = 6 * 3600  # one rehearsal this far ahead shows that most jobs have nothing to do
FULL_RATE_RUNS = 60  # in one wait; after these, a job that always has work runs ever more rarely
THINNING = 1.3


class Scheduler(Protocol):
    """What a job needs to know of the world."""

    now: float
    stores: dict[Store, Version]

    def would_work(self, work: Work, at: float) -> tuple[bool, list[Store]]: ...

    def conditions(self) -> Hashable: ...


@dataclass
class Bounds:
    """What is known of a job's ticks, while the world stays as it is."""

    idle: int = -1  # up to this one
    busy: float = math.inf  # from this one


@dataclass(eq=False)
class Job:
    work: Work
    period: float
    reads: list[Store] = field(default_factory=list)
    known: dict[Hashable, Bounds] = field(default_factory=dict)
    last_tick: int = 0
    runs: int = 0

    def next_time(self, scheduler: Scheduler, until: float, thinned: bool = True) -> float | None:
        """When it next has work, if that is by `until`."""
        gap = THINNING ** (self.runs - FULL_RATE_RUNS) if thinned else 1
        first = max(math.ceil(scheduler.now / self.period), self.last_tick + math.ceil(gap))
        tick = self._first_busy(scheduler, first, math.floor(until / self.period))
        return None if tick is None else max(tick * self.period, scheduler.now)

    def has_work(self, scheduler: Scheduler) -> bool:
        tick = math.floor(scheduler.now / self.period)
        return self._first_busy(scheduler, tick, tick) is not None

    def ran(self, now: float) -> None:
        self.last_tick, self.runs = round(now / self.period), self.runs + 1

    def _first_busy(self, scheduler: Scheduler, first: int, last: int) -> int | None:
        while first <= last:
            bounds = self._bounds(scheduler)
            if bounds.idle >= last:
                break
            if bounds.busy <= max(first, bounds.idle + 1):
                return max(first, int(bounds.busy))
            tick = self._guess(scheduler, bounds, first, last)
            busy, read = scheduler.would_work(self.work, tick * self.period)
            self.reads += [store for store in dict.fromkeys(read) if store not in self.reads]
            if busy:
                self._bounds(scheduler).busy = tick
            else:
                self._bounds(scheduler).idle = tick
        return None

    def _bounds(self, scheduler: Scheduler) -> Bounds:
        key = (scheduler.conditions(), *[scheduler.stores[store] for store in self.reads])
        return self.known.get(key) or self.known.setdefault(key, Bounds())

    def _guess(self, scheduler: Scheduler, bounds: Bounds, first: int, last: int) -> int:
        """Far ahead, then around the times that the databases mention, then by doubling."""
        if bounds.busy == math.inf:
            return last + math.ceil(FAR_S / self.period)
        low, high = max(bounds.idle, first - 1), int(bounds.busy)
        moments = (moment for store in self.reads for moment in scheduler.stores[store].moments)
        ticks = [math.ceil(moment / self.period) for moment in moments]
        if hints := [tick for tick in ticks if low < tick < high and tick > first]:
            return min(hints)
        if high in ticks:
            return high - 1
        return low + max(1, min(low - first + 1, (high - low) // 2))
