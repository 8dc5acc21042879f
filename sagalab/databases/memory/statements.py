"""A statement, what its text says about the locks that it takes, and its result."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

from sagalab.databases.memory.versions import Rows

FLAGS = re.IGNORECASE | re.DOTALL
NAME = r'(?:\w+\.)?["`]?(\w+)["`]?'
COMMENTS = r"(?:\s|/\*.*?\*/|--[^\n]*)*+"
WRITES = re.compile(
    rf"{COMMENTS}(WITH\b.*\)\s*)?(INSERT|UPDATE|DELETE|REPLACE|CREATE|DROP|ALTER)\b", FLAGS
)
RESHAPES = re.compile(rf"{COMMENTS}(CREATE|DROP|ALTER)\b", FLAGS)
TABLE = re.compile(rf"\b(?:INTO|UPDATE(?:\s+OR\s+\w+)?|FROM)\s+{NAME}", FLAGS)
# SQLite has no locking reads, so `dialect.py` writes the clause as a comment.
LOCKING = re.compile(r"/\* FOR (UPDATE|NO KEY UPDATE|SHARE|KEY SHARE)\b(.*?)\*/", FLAGS)
ONE_TABLE = re.compile(
    rf"\s*SELECT\s(?:(?!\bFROM\b|\bSELECT\b).)*\bFROM\s+{NAME}(?:\s+AS\s+\S+)?"
    r"\s+(?=WHERE\b|ORDER\b|LIMIT\b|/\*)[^;]*\*/\s*$",
    FLAGS,
)
MIXES_ROWS = re.compile(r"\b(DISTINCT|GROUP\s+BY|UNION|EXCEPT|INTERSECT|ORDER\s+BY\s+\d)\b", FLAGS)
VERBS = {"INSERT": "inserting into", "UPDATE": "updating", "DELETE": "deleting from"}


class Shape(NamedTuple):
    """What can be told from the SQL alone."""

    doing: str  # for the story: "updating stock"
    table: str  # the first that it names
    writes: bool
    reshapes: bool
    inserts: bool
    locking: str  # the clause, such as "UPDATE SKIP LOCKED", or nothing
    locks_its_rows: bool  # it locks the rows that it returns, all of one table, and no others

    @property
    def takes_locks(self) -> bool:
        return self.writes or bool(self.locking)


@dataclass(eq=False)
class Statement:
    sql: str
    parameters: Rows  # one tuple for each time that it is run, with times counted from now
    shape: Shape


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
    return Statement(sql, parameters, _shape(sql))


@lru_cache(maxsize=10_000)
def _shape(sql: str) -> Shape:
    writes, clauses = WRITES.match(sql), LOCKING.findall(sql)
    verb = writes[2].upper() if writes else ""
    named = TABLE.search(sql, writes.start(2) if writes else 0)
    table = named[1] if named else ""
    locking = " ".join("".join(clauses[0]).upper().split()) if clauses else ""
    plain = (
        len(clauses) == 1
        and "UPDATE" in locking
        and ONE_TABLE.match(sql)
        and not MIXES_ROWS.search(sql)
        and len(re.findall(rf'(?:FROM|JOIN|,)\s+["`]?{table}\b["`]?(?!["`]?\.)', sql, FLAGS)) == 1
    )
    words = VERBS.get(verb, "writing to" if writes else "locking" if locking else "reading")
    doing = f"{words} {table}" if table else "its next statement"
    reshapes = bool(RESHAPES.match(sql))
    return Shape(doing, table, bool(writes), reshapes, verb == "INSERT", locking, bool(plain))
