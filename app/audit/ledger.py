"""The provider's payments by order, in a temporary file so that their number does not matter."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator

from steps.provider import Payment


class Ledger:
    def __init__(self) -> None:
        self._file = sqlite3.connect("")
        self._file.execute("CREATE TABLE payments (order_id, id, payment)")
        self._file.execute("CREATE UNIQUE INDEX by_order ON payments (order_id, id)")

    def add(self, payments: Iterable[Payment]) -> None:
        self._insert((each.order_id, each.id, pickle.dumps(each)) for each in payments)

    def expect(self, order_ids: Iterable[str]) -> None:
        """Count these orders among the `rest` until they are taken, even if they never paid."""
        self._insert((order_id, "", None) for order_id in order_ids)

    def take(self, order_id: str) -> list[Payment]:
        """One order's payments. The order is then no longer among the `rest`."""
        rows = self._file.execute("SELECT payment FROM payments WHERE order_id = ?", [order_id])
        payments = [pickle.loads(payment) for (payment,) in rows if payment]
        self._file.execute("DELETE FROM payments WHERE order_id = ?", [order_id])
        return payments

    def rest(self, limit: int) -> list[str]:
        rows = self._file.execute("SELECT DISTINCT order_id FROM payments LIMIT ?", [limit])
        return [order_id for (order_id,) in rows]

    def close(self) -> None:
        self._file.close()

    def _insert(self, rows: Iterator[tuple[str, str, bytes | None]]) -> None:
        self._file.executemany("INSERT OR IGNORE INTO payments VALUES (?, ?, ?)", rows)
