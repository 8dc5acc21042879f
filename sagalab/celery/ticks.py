"""When beat sends each entry of its schedule. Ticks count from 1, and times from the start.

Every comparison is with `time_of` itself, so no two callers can round a time differently.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, Protocol

from celery.schedules import crontab, maybe_schedule, schedule

from sagalab.runtime.watchdog import deadline

LONGEST_GAP_S = 35 * 86_400  # a crontab that rests for longer is taken to have ended
INTERVALS: Any = (int, float, timedelta)


class Ticks(Protocol):
    def time_of(self, tick: int) -> float:
        """Tick 0 stands for the start."""

    def first_from(self, at: float) -> int:
        """The first tick at that time or after it."""

    def last_by(self, at: float) -> int:
        """The last tick at that time or before it."""


class Interval:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def time_of(self, tick: int) -> float:
        return tick * self.seconds

    def first_from(self, at: float) -> int:
        nearest = round(at / self.seconds)
        return nearest + (nearest * self.seconds < at)

    def last_by(self, at: float) -> int:
        nearest = round(at / self.seconds)
        return nearest - (nearest * self.seconds > at)


class Crontab:
    def __init__(self, entry: Any, zone: Any, epoch: float) -> None:
        self.entry, self.zone, self.epoch = entry, zone, epoch
        self.times = [0.0]
        self.looked_until = epoch // 60 * 60 - epoch

    def time_of(self, tick: int) -> float:
        give_up = self.looked_until + LONGEST_GAP_S
        while len(self.times) <= tick and self.looked_until < give_up:
            self._look_at_next_minute()
        return self.times[tick] if tick < len(self.times) else math.inf

    def first_from(self, at: float) -> int:
        return bisect_left(self._times_until(at), at)

    def last_by(self, at: float) -> int:
        return bisect_right(self._times_until(at), at) - 1

    def _times_until(self, at: float) -> list[float]:
        while self.looked_until < at:
            deadline.check()
            self._look_at_next_minute()
        return self.times

    def _look_at_next_minute(self) -> None:
        """Unlike cron, Celery wants both the day of the week and the day of the month to fit."""
        self.looked_until += 60
        local, entry = datetime.fromtimestamp(self.epoch + self.looked_until, self.zone), self.entry
        if (
            local.minute in entry.minute
            and local.hour in entry.hour
            and local.isoweekday() % 7 in entry.day_of_week
            and local.day in entry.day_of_month
            and local.month in entry.month_of_year
        ):
            self.times.append(self.looked_until)


Timetable = list[tuple[dict[str, Any], Ticks]]  # each entry of `beat_schedule`, with its ticks


def of_beat(celery: Any, epoch: float, cannot_see: Callable[[str, str], object]) -> Timetable:
    found: Timetable = []
    for name, entry in celery.conf.beat_schedule.items():
        if ticks := of_schedule(entry["schedule"], celery, epoch):
            found.append((entry, ticks))
        else:
            cannot_see(f"when beat runs {name}, which has no interval and no crontab", "beat")
    return found


def of_schedule(given: Any, celery: Any, epoch: float) -> Ticks | None:
    when: Any = maybe_schedule(given) if isinstance(given, INTERVALS) else given
    if isinstance(when, crontab):
        return Crontab(when, celery.timezone, epoch)
    return Interval(when.seconds) if isinstance(when, schedule) and when.seconds > 0 else None
