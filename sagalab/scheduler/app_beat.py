"""An app's own beat, without the ticks that would do nothing.

A job is rehearsed 1, 2, 4, 8... ticks ahead, and stopped before its first change. Halving the last
gap then finds its first tick with work.
"""

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

from sagalab.celery.broker import Message
from sagalab.celery.ticks import Ticks
from sagalab.faults import Fault, Point
from sagalab.runtime.execution import Died, Work
from sagalab.runtime.watch import Watch
from sagalab.scheduler.beat import FULL_RATE_RUNS, THINNING, Job
from sagalab.scheduler.process import Process
from sagalab.scheduler.state import SharedState

FUTILE_RUNS = 24  # with no commit anywhere; after these, each gap is twice the last


class AppJob(Job):
    def __init__(self, next_message: Callable[[], Work], ticks: Ticks, watch: Watch) -> None:
        self.next_message, self.ticks, self.watch = next_message, ticks, watch
        self.start_afresh()

    @cached_property
    def work(self) -> Work:  # type: ignore[override]
        return self.next_message()

    def start_afresh(self) -> None:
        self.last_tick = self.runs = self.futile = 0
        self.commits = self.watch.commits
        self.seen: Hashable = None  # the state of the world for which the next two hold
        self.idle, self.busy = 0, 0  # no tick up to `idle` has work, and `busy` has
        vars(self).pop("work", None)

    def next_time(self, scheduler: Any, until: float, thinned: bool = True) -> float | None:
        gap = max(THINNING ** (self.runs - FULL_RATE_RUNS), 2 ** (self.futile - FUTILE_RUNS))
        first = max(self.ticks.first_from(scheduler.now), self.last_tick + math.ceil(gap))
        last = self.ticks.first_from(until + 1e-6) - 1
        state = scheduler.changes, scheduler.conditions()
        if state != self.seen or 0 < self.busy < first:
            self.seen, self.idle, self.busy = state, 0, 0
        self.idle = max(self.idle, first - 1)
        while self.idle < last and self.busy != self.idle + 1:
            ahead = min(last, self.idle + max(1, self.idle + 1 - first))
            tick = (self.idle + self.busy) // 2 if self.busy else ahead
            if scheduler.would_work(self.work, self.ticks.time_of(tick))[0]:
                self.busy = tick
            else:
                self.idle = tick
        return self.ticks.time_of(self.busy) if 0 < self.busy <= last else None

    def ran(self, now: float) -> None:
        self.last_tick, self.runs, self.seen = self.ticks.first_from(now), self.runs + 1, None
        self.futile = self.futile + 1 if self.commits == self.watch.commits else 0
        self.commits = self.watch.commits
        if self.runs > FULL_RATE_RUNS or self.futile > FUTILE_RUNS:
            self.watch.note(f"{self.work.name} acts at every tick, so it was run ever more rarely")
        vars(self).pop("work", None)  # each tick's message has an id of its own


class Beat(Process):
    """Keeps the message that it is asked to publish."""

    message: Message

    def publish(self, point: Point, message: Message) -> None:
        self.message = message


class Probe(Process):
    """A rehearsal on the real databases, which dies where it would first change anything."""

    def __init__(self, scheduler: SharedState, work: Work, at: float) -> None:
        super().__init__(scheduler, work)
        self.at = at

    @property
    def now(self) -> float:
        return self.at

    def before(self, point: Point) -> Fault | None:
        if self.scheduler.is_down(point.resource):
            return Fault.FAIL
        if point.kind in ("commit", "publish", "call"):
            raise Died
        return None

    def _die(self, *_: object, **__: object) -> Any:
        raise Died

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    touch = wait = _die
    sleep = note = mishap = alert = raised = wake = _ignore
