"""What an app takes for a SQLite connection. It passes each statement on to the world."""

import sqlite3
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, Self

from sagalab.celery.broker import TASK_ID_MARK
from sagalab.databases.memory.statements import Result, statement
from sagalab.databases.memory.stores import Store
from sagalab.databases.memory.versions import Rows
from sagalab.databases.sql import Shape, shape_of
from sagalab.faults import injected
from sagalab.runtime import errors, moments
from sagalab.runtime.execution import alive, ask, current, now


class Connection:
    isolation_level: str | None = None
    serializable = False  # the next transaction runs alone, which every stricter level allows

    def __init__(self, store: Store) -> None:
        self.store = store
        self._transaction: int | None = None
        self._writing = False
        self._process: object = None

    @property
    def in_transaction(self) -> bool:
        """A pool may hand this connection on with a dead process's transaction still in it."""
        return self._transaction is not None and self._process is current()

    def cursor(self) -> "Cursor":
        return Cursor(self)

    def execute(self, sql: str, parameters: Iterable[Any] = ()) -> "Cursor":
        return self.cursor().execute(sql, parameters)

    def commit(self) -> None:
        if (transaction := self._end()) is not None:
            _raise_if_failed(ask("commit", transaction))

    def rollback(self) -> None:
        if (transaction := self._end()) is not None and alive():
            ask("rollback", transaction)

    close = rollback

    def create_function(self, name: str, count: int, function: Any, **_: object) -> None:
        """Every connection to the database gets it. It must depend only on its arguments."""
        self.store.add_function(name, count, function)

    def run(self, sql: str, parameters: Iterable[Iterable[Any]]) -> Result:
        if _is_control(shape := shape_of(sql)):
            return self._control(shape)
        asked = statement(sql, tuple(moments.relative(each, now()) for each in parameters))
        self._begin(asked.shape.takes_locks)
        _declare(asked.parameters)
        result: Result = ask("sql", self._transaction, asked)
        _raise_if_failed(result)
        _declare(result.rows)
        return result

    def _control(self, shape: Shape) -> Result:
        if shape.kind == "setting":  # made on connecting, whenever the pool chooses to
            value = shape.keywords[3].lower() if shape.says("=") else 0
            return Result(((value,),), ("setting",))
        if shape.kind == "commit":
            self.commit()
        elif shape.kind == "rollback":
            self.rollback()
        elif shape.kind == "begin":
            self._begin(shape.locks_at_once, immediate=shape.locks_at_once)
        else:
            self._begin(False)
            _raise_if_failed(ask("savepoint", self._transaction, shape.verb, shape.savepoint))
        return Result()

    def _begin(self, writing: bool, immediate: bool = False) -> None:
        """Open a transaction, or say that one which has only read now wants to write."""
        alone = self.serializable
        reading = self._transaction if self.in_transaction else None
        if reading is None or (writing and not self._writing):
            answer = ask("begin", self.store, writing or alone, reading, immediate, alone)
            if isinstance(answer, Result):
                _raise_if_failed(answer)
            self._transaction, self._writing, self._process = answer, writing or alone, current()

    def _end(self) -> int | None:
        """The transaction, if the world needs to hear of its end."""
        transaction = self._transaction if self._writing and self.in_transaction else None
        self._transaction, self._writing, self._process = None, False, None
        return transaction


class Cursor:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._take(Result())

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return self._rows

    def execute(self, sql: str, parameters: Iterable[Any] = ()) -> Self:
        return self.executemany(sql, [parameters])

    def executemany(self, sql: str, parameters: Iterable[Iterable[Any]]) -> Self:
        self._take(self.connection.run(sql, parameters))
        return self

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[tuple[Any, ...]]:
        return list(islice(self._rows, size))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(self._rows)

    def close(self) -> None:
        self._take(Result())

    def _take(self, result: Result) -> None:
        self._rows = iter([moments.absolute(row, now()) for row in result.rows])
        self.description = [(name, *[None] * 6) for name in result.columns] or None
        self.rowcount, self.lastrowid = result.rowcount, result.lastrowid


def _is_control(shape: Shape) -> bool:
    """A pragma that asks about the data, such as `table_info(orders)`, is run as a read."""
    if shape.kind != "setting":
        return shape.kind not in ("read", "write")
    words = shape.keywords
    is_plain = len(words) == 2 or (len(words) == 4 and words[2] == "=")
    return shape.verb == "PRAGMA" and is_plain and not words[1].endswith("_CHECK")


def _raise_if_failed(result: Result) -> None:
    if not result.error:
        return
    error = result.error[0](result.error[1])
    if result.injected:
        raise injected(error)
    if not isinstance(error, sqlite3.IntegrityError):  # code may well expect that one
        errors.keep(error)
    raise error


def _declare(rows: Rows) -> None:
    """Tell the world of what the explorer's memory would otherwise get wrong."""
    cells = list(chain.from_iterable(rows))
    if moments.names_a_time(cells):
        ask("clock")
    if any(type(cell) is str and TASK_ID_MARK in cell and cell[0] != "{" for cell in cells):
        ask("task_id")  # and not just inside a stored message
