"""The little that the plugin needs to understand of a statement: its kind, and its words."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from sagalab.runtime.words import shortened

Kind = Literal["read", "write", "begin", "commit", "rollback", "savepoint", "setting"]

STRING = r"'(?:[^']|'')*'"
QUOTED = rf'{STRING}|"[^"]*"'
COMMENT = r"--[^\n]*|/\*.*?\*/"
NAME = r'((?:"[^"]+"|[\w.])+)'
WRITE = re.compile(
    rf"\b(?:(INSERT|REPLACE|MERGE)(?: OR \w+)? INTO|(DELETE) FROM|(TRUNCATE)(?: TABLE)?) {NAME}"
    rf"|\b(UPDATE)(?: OR \w+)? {NAME}(?: AS \w+| \w+)? SET ",
    re.I,
)
PLACEHOLDER = re.compile(rf"{QUOTED}|(\?|%s)|%\((\w+)\)s|(?<![:\w]):(\w+)")
KINDS: dict[Kind, str] = {
    "savepoint": r"SAVEPOINT|RELEASE|ROLLBACK( TRANSACTION)? TO",
    "begin": r"BEGIN|START",
    "commit": r"COMMIT|END",
    "rollback": r"ROLLBACK|ABORT",
    "setting": r"SET|RESET|SHOW|PRAGMA|LISTEN|UNLISTEN",
    "write": r"INSERT|UPDATE|DELETE|REPLACE|MERGE|TRUNCATE|CREATE|DROP|ALTER|CALL|DO|REFRESH",
}
LONGEST_VALUE, LONGEST_WORDS = 40, 110


@lru_cache(maxsize=4096)
def plain(sql: str) -> str:
    """On one line, without comments."""
    bare = re.sub(rf"({QUOTED})|{COMMENT}", lambda found: found[1] or " ", sql, flags=re.S)
    return " ".join(bare.split())


@lru_cache(maxsize=4096)
def kind_of(sql: str) -> Kind:
    text = plain(sql)
    for kind, pattern in KINDS.items():
        if re.match(rf"({pattern})\b", text, re.I):
            return kind
    return "write" if WRITE.search(re.sub(STRING, "''", text)) else "read"


@lru_cache(maxsize=4096)
def subject(sql: str) -> str:
    """The table that it writes to, or else the first that it reads, or else a function's name."""
    text = plain(sql)
    if found := WRITE.search(text):
        return _unquoted(found[4] or found[6])
    found = re.search(rf"\bFROM {NAME}", text, re.I) or re.search(r"(\w+)\(", text)
    return _unquoted(found[1]) if found else "the database"


def words(sql: str, parameters: Any) -> str:
    """For the story: `update invoice set status='paid'`."""
    found = WRITE.search(plain(sql))
    if not found:
        return shortened(plain(sql), LONGEST_WORDS)
    if not found[5]:
        return f"{_unquoted(found[0].removesuffix(found[4])).lower()}{subject(sql)}"
    filled = _filled(plain(sql), parameters)
    values = re.split(r" (?:WHERE|RETURNING|FROM) ", re.split(r"(?i) SET ", filled, maxsplit=1)[1])
    assignments = re.sub(r"::[A-Z]+( WITH(OUT)? TIME ZONE)?", "", _unquoted(values[0]))
    assignments = assignments.replace(f"{subject(sql)}.", "").replace(" = ", "=")
    return shortened(f"update {subject(sql)} set {assignments}", LONGEST_WORDS)


def _filled(sql: str, parameters: Any) -> str:
    in_order = iter(parameters if isinstance(parameters, Sequence) else ())

    def value(found: re.Match[str]) -> str:
        name = found[2] or found[3]
        if found[1]:
            given = next(in_order, ...)
        elif name and isinstance(parameters, Mapping):
            given = parameters.get(name, ...)
        else:
            return found[0]
        if isinstance(given, int):  # psycopg has its own kinds of int
            return str(given if isinstance(given, bool) else int(given))
        if isinstance(given, str):
            return shortened(repr(str(given)), LONGEST_VALUE)
        return "NULL" if given is None else "..."

    return PLACEHOLDER.sub(value, sql)


def _unquoted(text: str) -> str:
    return text.replace('"', "")
