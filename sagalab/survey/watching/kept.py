"""Keeping a test's uncommitted rows when a task on trial rolls back the transaction that has them.

In production those rows were committed long ago. So a savepoint marks the app's last commit, and a
rollback goes back only that far.
"""

from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from sagalab.runtime.watch import wrap
from sagalab.survey.watching import rows

BACK = "ROLLBACK TO SAVEPOINT sagalab"


class Kept:
    """`is_tests` says that the test began the transaction, and will roll it back."""

    def __init__(self, connection: Any, is_tests: bool, stack: ExitStack) -> None:
        self.raw, self.is_tests = connection.connection.dbapi_connection, is_tests
        self.transaction, dialect = connection.get_transaction(), connection.dialect
        self.open = True
        self.abandoned = False  # SQLAlchemy believes that the transaction is over
        self.savepoints: set[str] = set()  # made since the mark
        stack.callback(self._close)
        wrap(stack, dialect, "do_rollback", partial(self._end, False))
        wrap(stack, dialect, "do_commit", partial(self._end, True))
        if is_tests:
            wrap(stack, type(self.transaction), "rollback", self._rollback)
        self.mark()

    def mark(self) -> None:
        if not getattr(self.raw, "in_transaction", True):  # Python's sqlite3 begins late
            rows.execute(self.raw, "BEGIN")
        rows.execute(self.raw, "SAVEPOINT sagalab")
        self.open = True
        self.savepoints.clear()

    def in_place_of(self, sql: str) -> str:
        """A savepoint from before the mark stands for a transaction that has been committed."""
        verb, *_, name = sql.upper().split()
        if verb == "SAVEPOINT":
            self.savepoints.add(name)
        if name in self.savepoints or not self.open:
            return sql
        return BACK if verb == "ROLLBACK" else "SELECT 1"

    def _rollback(self, original: Any, transaction: Any) -> None:
        """A session that has joined the test's transaction would end it."""
        if transaction is self.transaction:
            rows.execute(self.raw, BACK)
        else:
            original(transaction)

    def _end(self, commits: bool, original: Any, connection: Any) -> None:
        is_ours = self.open and getattr(connection, "dbapi_connection", connection) is self.raw
        if not is_ours or (commits and not self.is_tests):
            self.open &= not is_ours
            original(connection)
        elif commits:
            self.mark()
        else:
            rows.execute(self.raw, BACK)
            self.abandoned = True

    def _close(self) -> None:
        if self.open and self.abandoned:
            with suppress(Exception):  # it may be closed
                self.raw.rollback()
