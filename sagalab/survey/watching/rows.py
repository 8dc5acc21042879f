"""The rows of each table that a trial writes to, as they were before it and as they are now.

They are read through the task's own connection, which alone sees what a test will roll back.
"""

from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any, NamedTuple

from sagalab.databases import wording
from sagalab.databases.real import permission
from sagalab.databases.real.found import IDENTITY
from sagalab.databases.sql import shape_of
from sagalab.runtime.watch import current_watch, shielded

Row = tuple[Any, ...]
Connect = Callable[[], AbstractContextManager[Any]]  # gives the driver's own connection


class Table(NamedTuple):
    columns: tuple[str, ...]
    before: Counter[Row]
    after: Counter[Row]
    place: str  # of the first write


class Rows:
    def __init__(self) -> None:
        self.tables: dict[str, tuple[str, Connect, Table]] = {}
        self.unreadable: dict[str, str] = {}
        self.homes: dict[str, str] = {}  # for each table, the first database that has it

    def before_write(self, database: str, sql: str, raw: Any, later: Connect, place: str) -> None:
        name = table_of(sql)
        is_first = self.homes.setdefault(name, database) == database
        key = name if is_first else f"{name} in {database}"
        if key not in self.tables and key not in self.unreadable:
            query = f"SELECT * FROM {_as_written(name, sql)}"
            try:
                columns, rows = _read(raw, query)
            except Exception as error:
                self.unreadable[key] = str(error)
            else:
                self.tables[key] = query, later, Table(columns, rows, rows, place)

    def now(self) -> dict[str, Table]:
        found = {}
        for key, (query, connect, table) in self.tables.items():
            with shielded(), connect() as raw:
                found[key] = table._replace(after=_read(raw, query)[1])
        return found


def must_be_a_tests(raw: Any) -> None:
    """A trial that really commits leaves duplicates behind, so the lab's guard applies to it."""
    watch = current_watch[-1]
    if "sqlite" in type(raw).__module__:
        for _, _, file in _read(raw, "PRAGMA database_list")[1]:
            if file:
                permission.check_file(Path(file), watch)
    elif "pg" in type(raw).__module__:
        [(name, folder, _)] = _read(raw, IDENTITY)[1]
        permission.check_postgres(name, folder, watch)
    else:
        [(name,)] = _read(raw, "SELECT database()")[1]
        permission.check_postgres(name, None, watch)


def kind_of(sql: str) -> str:
    """Every statement of the suite comes this way, so the usual ones are not parsed."""
    verb = sql.lstrip()[:9].upper()
    if verb.startswith("SELECT"):
        return "read"
    if verb.startswith(("INSERT", "UPDATE", "DELETE")):
        return "write"
    is_savepoint = verb.startswith(("SAVEPOINT", "RELEASE", "ROLLBACK "))
    return "savepoint" if is_savepoint else shape_of(sql).kind


def table_of(sql: str) -> str:
    return shape_of(sql).subject


def label(sql: str) -> str:
    return f"{shape_of(sql).verb} {table_of(sql)}"


def words(sql: str, parameters: Any) -> str:
    return wording.words(shape_of(sql), parameters)


def changed_rows(cursor: Any) -> bool:
    """With RETURNING, SQLite counts nothing until the rows have been fetched."""
    return bool(cursor.rowcount or (cursor.description and "sqlite" in type(cursor).__module__))


def execute(raw: Any, sql: str) -> None:
    with closing(raw.cursor()) as cursor:
        cursor.execute(sql)


def _read(raw: Any, query: str) -> tuple[tuple[str, ...], Counter[Row]]:
    with shielded(), closing(raw.cursor()) as cursor:
        cursor.execute(query)
        columns = tuple(each[0] for each in cursor.description)
        rows = (row.values() if isinstance(row, dict) else row for row in cursor.fetchall())
        return columns, Counter(tuple(map(_hashable, row)) for row in rows)


def _hashable(cell: Any) -> Any:
    if isinstance(cell, memoryview | bytearray):
        return bytes(cell)
    return cell if isinstance(cell, Hashable) else repr(cell)


def _as_written(name: str, sql: str) -> str:
    def quoted(part: str) -> str:
        return next((each for each in (f'"{part}"', f"`{part}`") if each in sql), part)

    return ".".join(map(quoted, name.split(".")))
