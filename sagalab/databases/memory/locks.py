"""The locks that PostgreSQL would take for a statement, and those that it would wait for.

Where a statement is too intricate to tell, it locks whole tables. Waiting longer than
PostgreSQL would is safe: the waiting process might just as well have been slow.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from sagalab.databases.memory.schema import Columns, Schema
from sagalab.databases.memory.versions import Row


class Mode(Enum):
    ROW = auto()  # a row that was there already is changed, deleted or read FOR UPDATE
    KEY = auto()  # a unique value is being written, so another insert of it waits for the outcome
    PARENT = auto()  # a unique value may go away, so no foreign key can rely on it yet
    CHILD = auto()  # a foreign key relies on this value
    PART = auto()  # something in this table is locked
    TABLE = auto()  # the whole table


class Lock(NamedTuple):
    mode: Mode
    table: str
    key: Any = None


@dataclass
class Claim:
    """A statement runs once no other transaction holds any of `needs`. It then holds `takes`."""

    schema: Schema
    takes: set[Lock] = field(default_factory=set)
    needs: set[Lock] = field(default_factory=set)

    def tables(self, tables: Iterable[str]) -> "Claim":
        for table in tables:
            self.takes |= {Lock(Mode.TABLE, table), Lock(Mode.PART, table)}
            self.needs.add(Lock(Mode.PART, table))
        return self

    def attempt(self, table: str, row: Row) -> None:
        """An insert, even one that will find its key taken, waits for whoever writes that key."""
        self.needs.add(Lock(Mode.TABLE, table))
        self.needs |= {Lock(Mode.KEY, table, key) for key in self._keys(table, row)}
        if table in self.schema.opaque:
            self.tables([table])

    def reserve(self, table: str, row: Row) -> None:
        """Keep other writers away from whichever row has this one's unique values."""
        self._lock(table, Mode.PART, None, Mode.TABLE)
        for value in self._keys(table, row):
            if table not in self.schema.numbered or -1 not in dict(value).values():  # no id yet
                self._lock(table, Mode.KEY, value, Mode.KEY)

    def change(self, table: str, old: Row | None, new: Row | None) -> None:
        """An insert has no `old`. A delete has no `new`, and neither has a read FOR UPDATE."""
        self._lock(table, Mode.PART, None, Mode.TABLE)
        if old:
            key = tuple(old[name] for name in self.schema.primary[table])
            self._lock(table, Mode.ROW, key, Mode.ROW)
        before, after = self._keys(table, old), self._keys(table, new)
        for value in before | after:
            self._lock(table, Mode.KEY, value, Mode.KEY)
        for value in before ^ after:
            self._lock(table, Mode.PARENT, value, Mode.CHILD)
        if new:
            self._rely_on_parents(table, old, new)
            if table in self.schema.opaque:
                self.tables([table])

    def _rely_on_parents(self, table: str, old: Row | None, new: Row) -> None:
        for own, parent, columns in self.schema.parents[table]:
            values = [new[name] for name in own]
            if None not in values and not (old and values == [old[name] for name in own]):
                self._lock(parent, Mode.PART, None, Mode.TABLE)
                self._lock(parent, Mode.CHILD, _key(columns, values), Mode.PARENT)

    def _lock(self, table: str, mode: Mode, key: Any, excluded_by: Mode) -> None:
        self.takes.add(Lock(mode, table, key))
        self.needs.add(Lock(excluded_by, table, key))

    def _keys(self, table: str, row: Row | None) -> set[frozenset[tuple[str, Any]]]:
        """The row's unique values. One that has a null in it equals no other."""
        if not row:
            return set()
        return {
            _key(columns, [row[name] for name in columns])
            for columns in self.schema.unique[table]
            if columns == self.schema.primary[table] or None not in map(row.get, columns)
        }


def _key(columns: Columns, values: list[Any]) -> frozenset[tuple[str, Any]]:
    return frozenset(zip(columns, values, strict=True))
