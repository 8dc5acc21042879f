"""One state of one database, as a value that never changes."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sagalab.databases.memory.schema import SEQUENCES, Schema
from sagalab.runtime import moments

Row = dict[str, Any]
Rows = tuple[tuple[Any, ...], ...]


@dataclass(eq=False)
class Version:
    """Its store makes equal contents one object, so `is` compares them."""

    schema: Schema = field(default_factory=Schema)
    contents: dict[str, Rows] = field(default_factory=dict)

    def table(self, name: str) -> list[Row]:
        """A table's rows, or none if this database has no such table."""
        rows = self.contents.get(name, ())
        return [dict(zip(self.schema.columns[name], row, strict=True)) for row in rows]

    @cached_property
    def moments(self) -> set[float]:
        """The times that it mentions."""
        cells = (cell for rows in self.contents.values() for row in rows for cell in row)
        return {moments.seconds(cell) for cell in cells if moments.is_stored(cell)}


def merge(base: Version, mine: Version, theirs: Version) -> Version:
    """`theirs`, plus what `mine` has changed since `base`.

    No row was changed by both, because whoever changes a row holds its lock.
    """
    contents = {}
    for table, rows in mine.contents.items():
        before, other = base.contents.get(table, ()), theirs.contents.get(table, ())
        if rows == before or other == before:
            contents[table] = other if rows == before else rows
        elif table == SEQUENCES:
            contents[table] = tuple(dict(sorted(rows + other)).items())  # the higher number wins
        else:
            contents[table] = _merge_rows(mine.schema, table, before, rows, other)
    return Version(mine.schema, contents)


def _merge_rows(schema: Schema, table: str, base: Rows, mine: Rows, theirs: Rows) -> Rows:
    before, after, merged = (_by_key(schema, table, rows) for rows in (base, mine, theirs))
    for key in before.keys() - after.keys():
        merged.pop(key, None)
    merged.update({key: row for key, row in after.items() if before.get(key) != row})
    # SQLite keeps a table with an integer key in the order of that key.
    return tuple(merged[key] for key in (sorted(merged) if table in schema.numbered else merged))


def _by_key(schema: Schema, table: str, rows: Rows) -> dict[Any, tuple[Any, ...]]:
    """A table with no primary key may hold one row twice, so each copy is also counted."""
    keyed, copies = {}, Counter[tuple[Any, ...]]()
    for row in rows:
        key = schema.key_of(table, row)
        copies[key] += 1
        keyed[key, copies[key]] = row
    return keyed
