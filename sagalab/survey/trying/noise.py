"""What may differ between two sound runs: times, the ids of new rows, and whatever else did."""

import re
from collections import Counter
from collections.abc import Set
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from sagalab.survey.trying.end_state import EndState
from sagalab.survey.watching.rows import Row, Table

SAME_TIME_S = 120
TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?")
ID_IN_TEXT = re.compile(r"(?<![\w.:-])\d+(?![\w:-]|\.\d)")
IS_ID = re.compile(r"(?i)(^|_)(id|pk|uuid)$")
IS_TIME = re.compile(r"(?i)time|stamp|_at$|_on$|date|expir|created|updated|modified|last_")
IS_DURATION = re.compile(r"(?i)duration|elapsed|took|runtime|_ms$|seconds")
ANY = "..."
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Noise:
    def __init__(self, age_s: float = 0) -> None:
        self.age_s = age_s  # of the sound run, whose times are that much older
        self.tables: set[str] = set()  # in which two sound runs change different numbers of rows
        self.columns: set[tuple[str, str]] = set()  # by table
        self.subjects: set[str] = set()  # calls whose number is not the same in two sound runs
        self._times: list[float] = []

    def learn(self, one: EndState, other: EndState) -> None:
        """From two runs without a fault."""
        for name in one.tables.keys() & other.tables.keys():
            columns = one.tables[name].columns
            changes = [self.changes(name, each.tables[name]) for each in (one, other)]
            sizes = [[each.total() for each in change] for change in changes]
            if sizes[0][1] - sizes[0][0] != sizes[1][1] - sizes[1][0]:
                self.tables.add(name)
            for index, column in enumerate(columns):
                cells = [Counter(row[index] for row in added.elements()) for _, added in changes]
                gone = [Counter(row[index] for row in lost.elements()) for lost, _ in changes]
                if cells[0] != cells[1] or gone[0] != gone[1]:
                    self.columns.add((name, column))
        counts = one.counts(), other.counts()
        self.subjects |= set((counts[0] - counts[1]) + (counts[1] - counts[0]))

    def changes(
        self, name: str, table: Table, remade: Set[str] = frozenset(), exact_amounts: bool = False
    ) -> tuple[Counter[Row], Counter[Row]]:
        """The rows that have gone or changed, and those that have come, without the noise.

        `remade` holds the ids of new rows, if the two runs have not made the same ones.
        """

        def cell(column: str, value: Any) -> Any:
            is_id = bool(IS_ID.search(column))
            is_amount = exact_amounts and _is_an_amount(column, value) and not is_id
            if (remade and is_id) or ((name, column) in self.columns and not is_amount):
                return None if value is None else ANY
            plain = self._plain(column, value)
            if remade and type(plain) is str:  # as in {"payment_id": 7}, or in /payments/7
                return ID_IN_TEXT.sub(lambda id_: ANY if id_[0] in remade else id_[0], plain)
            return plain

        def masked(rows: Counter[Row]) -> Counter[Row]:
            return Counter(tuple(map(cell, table.columns, row)) for row in rows.elements())

        gone, come = masked(table.before - table.after), masked(table.after - table.before)
        return gone - come, come - gone

    def _plain(self, column: str, value: Any) -> Any:
        """Two runs may well fall in one second, so a time is noise even if both agree on it."""
        if isinstance(value, datetime):
            return self._moment(value)
        if isinstance(value, str):
            return TIME.sub(self._moment_in_text, value)
        if isinstance(value, int | float) and IS_TIME.search(column) and 1e9 < value < 1e13:
            return self._moment(datetime.fromtimestamp(value / (1000 if value > 1e11 else 1), UTC))
        return value

    def _moment_in_text(self, found: re.Match[str]) -> str:
        with suppress(ValueError):
            return self._moment(datetime.fromisoformat(found[0]))
        return found[0]

    def _moment(self, moment: datetime) -> str:
        """Times that are close are one time. A deadline that has moved by a day is another."""
        at = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        close = SAME_TIME_S + self.age_s
        near = next((each for each in self._times if abs(each - at) <= close), None)
        if near is None:
            self._times.append(near := at)
        return f"{EPOCH + timedelta(seconds=near):%Y-%m-%d %H:%M}"


def _is_an_amount(column: str, value: Any) -> bool:
    is_number = type(value) is int or type(value).__name__ == "Decimal"
    return is_number and not (IS_TIME.search(column) or IS_DURATION.search(column))
