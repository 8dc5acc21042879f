"""A database's tables, and the keys that decide which transaction waits for which."""

import sqlite3
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from sagalab.databases.sql import shape_of

Columns = tuple[str, ...]

SEQUENCES = "sqlite_sequence"
ACTIONS = [f"ON {event} {act}" for event in ("DELETE", "UPDATE") for act in ("CASCADE", "SET")]


class Parent(NamedTuple):
    """A foreign key."""

    own: Columns
    table: str
    columns: Columns


@dataclass(eq=False)
class Schema:
    """Each dictionary is by table."""

    statements: tuple[str, ...] = ()
    columns: dict[str, Columns] = field(default_factory=dict)
    triggers: dict[str, str] = field(default_factory=dict)  # the SQL of each, by its own name
    primary: dict[str, Columns] = field(default_factory=dict)  # every column, if it has no key
    unique: dict[str, list[Columns]] = field(default_factory=dict)  # the primary key included
    parents: dict[str, list[Parent]] = field(default_factory=dict)
    numbered: set[str] = field(default_factory=set)  # the database chooses a new row's key
    opaque: set[str] = field(default_factory=set)  # unique by an expression or a collation

    @cached_property
    def active(self) -> bool:
        """Whether it has triggers, cascades or constraints that wait for the commit."""
        shapes, phrases = map(shape_of, self.statements), (*ACTIONS, "INITIALLY DEFERRED")
        return bool(self.triggers) or any(any(map(each.says, phrases)) for each in shapes)

    def key_of(self, table: str, row: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(row[self.columns[table].index(name)] for name in self.primary[table])


def read_schema(file: sqlite3.Connection) -> Schema:
    listed = file.execute("SELECT type, name, sql FROM sqlite_master").fetchall()
    own = [each for each in listed if not each[1].startswith("sqlite_")]
    schema = Schema(
        statements=tuple(sql for kind, _, sql in own if kind != "trigger"),
        triggers={name: sql for kind, name, sql in own if kind == "trigger"},
    )
    tables = [name for kind, name, _ in own if kind == "table"]
    if any(shape_of(sql).says("AUTOINCREMENT") for sql in schema.statements):
        tables += [name for _, name, _ in listed if name == SEQUENCES]
    for table in tables:
        _read_columns(file, schema, table)
        _read_unique_indexes(file, schema, table)
    for table in tables:
        schema.parents[table] = _parents(file, schema, table)
    return schema


def _read_columns(file: sqlite3.Connection, schema: Schema, table: str) -> None:
    columns = file.execute("SELECT pk, name, type FROM pragma_table_info(?)", [table]).fetchall()
    key = sorted(column for column in columns if column[0])
    schema.columns[table] = tuple(name for _, name, _ in columns)
    schema.primary[table] = tuple(name for _, name, _ in key) or schema.columns[table]
    if [kind.upper() for _, _, kind in key] == ["INTEGER"]:
        schema.numbered.add(table)


def _read_unique_indexes(file: sqlite3.Connection, schema: Schema, table: str) -> None:
    schema.unique[table] = [schema.primary[table]]
    indexes = 'SELECT name FROM pragma_index_list(?) WHERE "unique"'
    for (index,) in file.execute(indexes, [table]).fetchall():
        parts = "SELECT name, coll FROM pragma_index_xinfo(?) WHERE key"
        names, collations = zip(*file.execute(parts, [index]), strict=True)
        if set(names) <= set(schema.columns[table]) and set(collations) == {"BINARY"}:
            schema.unique[table].append(names)
        else:
            schema.opaque.add(table)


def _parents(file: sqlite3.Connection, schema: Schema, table: str) -> list[Parent]:
    listed = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
    keys: dict[tuple[int, str], list[tuple[str, str]]] = {}
    for number, parent, own, theirs in file.execute(listed, [table]):
        keys.setdefault((number, parent), []).append((own, theirs))
    parents = []
    for (_, parent), pairs in keys.items():
        own, theirs = zip(*pairs, strict=True)
        parents.append(Parent(own, parent, theirs if all(theirs) else schema.primary[parent]))
    return parents
