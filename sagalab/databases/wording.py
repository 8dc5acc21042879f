"""A write, in the story's words: `update invoice set status='paid'`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sagalab.databases.sql import CHANGING, Shape, Token
from sagalab.runtime.words import shortened

QUOTED = r"'(?:[^']|'')*'|\"[^\"]*\""
PLACEHOLDER = re.compile(rf"{QUOTED}|(\?|%s)|%\((\w+)\)s|(?<![:\w]):(\w+)")  # a driver's, not SQL's
CAST = re.compile(r"::[A-Z]+( WITH(OUT)? TIME ZONE)?")
LONGEST_VALUE, LONGEST_WORDS = 40, 110


def words(shape: Shape, parameters: Any) -> str:
    if shape.verb not in CHANGING or not shape.table:
        return shortened(_joined(shape.tokens), LONGEST_WORDS)
    if not (shape.verb == "UPDATE" and shape.says("SET")):
        lead = shape.keywords[shape.verb_at :][:4]  # at most INSERT OR IGNORE INTO
        size = next((at + 1 for at, word in enumerate(lead) if word in ("INTO", "FROM")), 1)
        return f"{' '.join(lead[:size]).lower()} {shape.table}"
    before, assignments = _assignments(shape)
    in_order = iter(parameters if isinstance(parameters, Sequence) else ())
    _filled(before, parameters, in_order)  # which uses up the values that come earlier
    filled = _filled(assignments, parameters, in_order)
    return shortened(f"update {shape.table} set {filled}", LONGEST_WORDS)


@lru_cache(maxsize=4096)
def _assignments(shape: Shape) -> tuple[str, str]:
    """An update's text up to SET, and what it sets."""
    tokens, depth = shape.tokens, shape.tokens[shape.verb_at].depth
    start = end = shape.keywords.index("SET", shape.verb_at) + 1
    while end < len(tokens) and tokens[end].depth >= depth:
        if tokens[end].depth == depth and tokens[end].word in ("WHERE", "RETURNING", "FROM"):
            break
        end += 1
    text = CAST.sub("", _joined(tokens[start:end]).replace('"', ""))
    return _joined(tokens[:start]), text.replace(f"{shape.table}.", "").replace(" = ", "=")


def _joined(tokens: list[Token]) -> str:
    return " ".join("".join(each.source for each in tokens).split())


def _filled(sql: str, parameters: Any, in_order: Iterator[Any]) -> str:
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
