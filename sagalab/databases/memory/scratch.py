"""A real SQLite database in memory, filled with whichever version a statement is for."""

import sqlite3
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from sagalab.databases.memory.schema import SEQUENCES, Schema, read_schema
from sagalab.databases.memory.statements import Result, Statement, result
from sagalab.databases.memory.versions import Row, Rows, Version
from sagalab.databases.sql import Shape
from sagalab.runtime import moments

ERRORS = (sqlite3.Error, OverflowError)
BROKEN_FOREIGN_KEY = "FOREIGN KEY constraint failed"
TIME_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch", "strftime")
TIME_WORDS = {"current_date": "date", "current_time": "time", "current_timestamp": "datetime"}

Functions = Mapping[tuple[str, int], Callable[..., Any]]  # by name and number of arguments


class Scratch:
    def __init__(self, schema: Schema, functions: Functions) -> None:
        self.file = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self.file.close)
        self.clock = [0.0]  # in a list, so that the file's functions keep no hold on `self`
        _tell_the_labs_time(self.file, self.clock)
        for (name, count), function in functions.items():
            self.file.create_function(name, count, function, deterministic=True)
        for sql in schema.statements:
            self.file.execute(sql)
        self.version = Version(schema, dict.fromkeys(schema.columns, ()))
        self.active = schema.active
        self.locked: list[Row] = []  # the rows that the last locking read returned

    def run(self, version: Version, statement: Statement, now: float) -> tuple[Result, Version]:
        self.load(version)
        with self.acting(statement):
            try:
                answer = self.execute(statement, now)
            except ERRORS as error:
                answer = result(error=(type(error), str(error)))
            if statement.shape.reshapes:
                self.version = self.dump(version.schema if answer.error else read_schema(self.file))
            elif statement.shape.writes and answer.rowcount:
                self.version = self.dump(version.schema, self._written(statement))
        after = version if answer.error else self.version
        if self.active:  # `acting` has rolled the statement back
            self.version = version
        return answer, after

    def has_orphans(self, written: Collection[str]) -> bool:
        """Checked after a statement, because loading a version needs foreign keys to be off."""
        return any(
            self.file.execute(f'PRAGMA foreign_key_check("{table}")').fetchall()
            for table, parents in self.version.schema.parents.items()
            if any(table in written or parent.table in written for parent in parents)
        )

    @contextmanager
    def acting(self, statement: Statement) -> Iterator[None]:
        """Triggers and cascades are on only for a statement. They would spoil a `load`."""
        if not (self.active and statement.shape.writes):
            yield
            return
        self.file.execute("PRAGMA foreign_keys = ON")
        self.file.execute("BEGIN")
        try:
            for sql in self.version.schema.triggers.values():
                self.file.execute(sql)
            yield
        finally:
            self.file.rollback()
            self.file.execute("PRAGMA foreign_keys = OFF")

    def execute(self, statement: Statement, now: float) -> Result:
        self.clock[0], shape = now, statement.shape
        given = [moments.absolute(each, now) for each in statement.parameters]
        extra = self.version.schema.columns.get(shape.table, ()) if shape.locks_its_rows else ()
        sql = _also_selecting(extra, shape)
        cursor = (
            self.file.execute(sql, *given) if len(given) == 1 else self.file.executemany(sql, given)
        )
        found = cursor.fetchall()
        self.locked = [dict(zip(extra, row, strict=False)) for row in found] if extra else []
        rows = tuple(moments.relative(row[len(extra) :], now) for row in found)
        columns = tuple(column[0] for column in cursor.description or ())[len(extra) :]
        unchecked = shape.writes and cursor.rowcount and not (self.active or shape.reshapes)
        if unchecked and self.has_orphans(self._written(statement)):
            raise sqlite3.IntegrityError(BROKEN_FOREIGN_KEY)
        inserted = cursor.rowcount > 0 and shape.verb == "INSERT"
        return result(rows, columns, cursor.rowcount, cursor.lastrowid if inserted else None)

    def load(self, version: Version) -> None:
        if version is self.version:
            return
        loaded = self.version.contents
        stale = [name for name, rows in version.contents.items() if rows != loaded[name]]
        if stale and SEQUENCES in version.contents:  # an insert may move it on
            stale.append(SEQUENCES)
        for name in stale:
            marks = ", ".join("?" * len(version.schema.columns[name]))
            self.file.execute(f'DELETE FROM "{name}"')
            self.file.executemany(f'INSERT INTO "{name}" VALUES ({marks})', version.contents[name])
        self.version = version

    def dump(self, schema: Schema, only: Collection[str] = ()) -> Version:
        old = self.version
        contents = dict(old.contents) if only else {}
        for name in only or schema.columns:
            rows = _rows(self.file, schema, name)
            contents[name] = old.contents[name] if rows == old.contents.get(name) else rows
        same = schema is old.schema and contents == old.contents
        return old if same else Version(schema, contents)

    def _written(self, statement: Statement) -> Collection[str]:
        """The tables that it may have changed."""
        tables = self.version.schema.columns.keys()
        if self.active or statement.shape.table not in tables:
            return tables
        return tables & {statement.shape.table, SEQUENCES}


def _rows(file: sqlite3.Connection, schema: Schema, table: str) -> Rows:
    cells = ", ".join(f'"{name}"' for name in schema.columns[table])
    return tuple(file.execute(f'SELECT {cells} FROM "{table}" NOT INDEXED'))


def _also_selecting(columns: tuple[str, ...], shape: Shape) -> str:
    if not columns:
        return shape.sql
    extra = "".join(f'"{name}" AS "lab {name}", ' for name in columns)
    return f"SELECT {extra}{''.join(each.source for each in shape.tokens[1:])}"


def _tell_the_labs_time(file: sqlite3.Connection, clock: list[float]) -> None:
    """SQLite reads the machine's clock, which is years away from the lab's."""

    def call(function: str, *args: Any) -> Any:
        if len(args) == (function == "strftime"):
            args = (*args, "now")
        now = moments.stored(clock[0])
        given = [now if str(each).lower() == "now" else each for each in args]
        with closing(sqlite3.connect(":memory:")) as real:
            sql = f"SELECT {function}({', '.join('?' * len(args))})"
            return real.execute(sql, given).fetchone()[0]

    for name, function in {**{name: name for name in TIME_FUNCTIONS}, **TIME_WORDS}.items():
        count = 0 if name in TIME_WORDS else -1
        file.create_function(name, count, partial(call, function), deterministic=True)
