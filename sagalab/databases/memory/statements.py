"""A statement with its values, and its result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

from sagalab.databases.memory.versions import Rows
from sagalab.databases.sql import Shape, shape_of
from sagalab.runtime import moments


@dataclass(eq=False)
class Statement:
    sql: str
    parameters: Rows  # one tuple for each time that it is run, with times counted from now
    shape: Shape

    def held_up(self, since: float, now: float) -> "Statement":
        """The same statement after a wait, during which the times in its values stay as given."""
        if now == since:
            return self
        given = (moments.absolute(each, since) for each in self.parameters)
        return statement(self.sql, tuple(moments.relative(each, now) for each in given))


@dataclass(frozen=True, eq=False)
class Result:
    """Made by `result`, so that equal ones are one object, which is quick to look up."""

    rows: Rows = ()  # with times counted from now
    columns: tuple[str, ...] = ()
    rowcount: int = -1
    lastrowid: int | None = None
    error: tuple[type[Exception], str] | None = None
    injected: bool = False  # the error is the lab's doing, not the statement's


result: Callable[..., Result] = cache(Result)


@lru_cache(maxsize=100_000)
def statement(sql: str, parameters: Rows) -> Statement:
    return Statement(sql, parameters, shape_of(sql))
