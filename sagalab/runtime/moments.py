"""Times in rows, counted from now. A task then looks the same at noon as a minute later."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

START = datetime(2030, 1, 7, 12, tzinfo=UTC)
EPOCH = START.timestamp()

STORED = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}")  # as SQLAlchemy writes it
IN_TEXT = re.compile(r"20(29|30)-\d\d-\d\d|\b18[6-9]\d{7}(\d{3})?\b")  # as a date, or Unix time


class FromNow(NamedTuple):
    microseconds: int


def is_stored(cell: object) -> bool:
    return type(cell) is str and len(cell) == 26 and bool(STORED.match(cell))


@lru_cache(maxsize=10_000)
def seconds(stored: str) -> float:
    """A stored time, as seconds since the simulation began."""
    return (datetime.fromisoformat(stored).replace(tzinfo=UTC) - START).total_seconds()


def stored(now: float) -> str:
    """A time of the simulation, as a row holds it."""
    return _stored(_micro(now))


def relative(cells: Iterable[Any], now: float) -> tuple[Any, ...]:
    return tuple([FromNow(_micro(seconds(c)) - _micro(now)) if is_stored(c) else c for c in cells])


def absolute(cells: Iterable[Any], now: float) -> tuple[Any, ...]:
    return tuple([_stored(_micro(now) + c[0]) if type(c) is FromNow else c for c in cells])


def names_a_time(cells: Iterable[Any]) -> bool:
    """Whether a time is written in some other form, which `relative` leaves as it is."""
    return any(type(cell) is not FromNow and IN_TEXT.search(str(cell)) for cell in cells)


def _micro(seconds: float) -> int:
    return round(seconds * 1e6)


@lru_cache(maxsize=10_000)
def _stored(microseconds: int) -> str:
    moment = (START + timedelta(microseconds=microseconds)).replace(tzinfo=None)
    return moment.isoformat(" ", "microseconds")
