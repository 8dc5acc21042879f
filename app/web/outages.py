"""Reading from a part that may be down. Without this, one outage takes every page with it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

from flask import current_app, request
from kombu.exceptions import OperationalError
from sqlalchemy import Select, exc

from app.limits.bulkhead import Bulkhead
from app.limits.waits import GLANCE_S, waiting_at_most
from steps.choices import unknown_choices_as_text
from steps.database import Database
from steps.provider import Rejected, Unclear

T = TypeVar("T")

DATABASE_ERRORS = (exc.DBAPIError, exc.TimeoutError)  # the second: no free connection
OUTAGES = (*DATABASE_ERRORS, OperationalError, OSError, Unclear, Rejected)

log = logging.getLogger(__name__)


def parts_down() -> list[str]:
    """The parts that failed to answer during this request."""
    return cast(list[str], request.environ.setdefault("sagashop.down", []))


def unless_down(part: str, read: Callable[[], T]) -> T | None:
    """None if the part does not answer. A request waits for each part's time-out only once."""
    if part not in parts_down():
        try:
            with waiting_at_most(GLANCE_S) if part.endswith("database") else _one_of_few(part):
                return read()
        except OUTAGES as error:
            log.warning("the %s did not answer: %r", part, error)
            parts_down().append(part)
    return None


@contextmanager
def _one_of_few(part: str) -> Iterator[None]:
    """The bulkhead of the broker or the provider. A database has its own, in its pool."""
    bulkhead = current_app.extensions.setdefault("bulkheads", defaultdict(Bulkhead))[part]
    if not bulkhead.enter():
        raise TimeoutError("other requests are still waiting for it")
    try:
        yield
    finally:
        bulkhead.leave()


def read_rows(database: Database, query: Select[T]) -> list[T] | None:
    """The first column of a query's rows, or None if the database is down."""

    def read() -> list[T]:
        with unknown_choices_as_text(), database.read() as session:
            return list(session.scalars(query))

    return unless_down(f"{database.name} database", read)
