"""SQLite's own "now", taken from the app's clock: in statements, defaults and triggers alike."""

import atexit
import sqlite3
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from sagalab.runtime.watch import shielded

KEYWORDS = {"current_timestamp": "datetime", "current_date": "date", "current_time": "time"}
FUNCTIONS = ("date", "time", "datetime", "julianday", "strftime", "unixepoch")


def follow_the_clock(raw: sqlite3.Connection) -> None:
    """The functions stay on the test's own connections afterwards, and then give the real time."""
    for keyword, function in KEYWORDS.items():
        raw.create_function(keyword, 0, partial(_call, function))
    for function in FUNCTIONS:  # only a deterministic one may stand in an index or a check
        raw.create_function(function, -1, partial(_call, function), deterministic=True)


def _call(function: str, *given: Any) -> Any:
    arguments, at = list(given), int(function == "strftime")  # its format comes first
    if len(arguments) == at or str(arguments[at]).lower() == "now":
        arguments[at : at + 1] = [f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"]
    marks = ", ".join("?" * len(arguments))
    return _untouched().execute(f"SELECT {function}({marks})", arguments).fetchone()[0]


@cache
def _untouched() -> sqlite3.Connection:
    with shielded():
        raw = sqlite3.connect(":memory:", check_same_thread=False)
    atexit.register(raw.close)
    return raw
