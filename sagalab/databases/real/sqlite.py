"""A real SQLite database, made to race as PostgreSQL would under READ COMMITTED.

A transaction really begins only at the first write or locking read that finds a row. Until then
each statement sees the latest commit. From then on it holds the database's one write lock, and
other writers wait.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sagalab.databases.base import ABORTED
from sagalab.databases.real.link import Action, Link, RealDatabase, Statement
from sagalab.databases.real.sqlite_clock import follow_the_clock
from sagalab.databases.sql import Kind, Shape, shape_of
from sagalab.runtime.execution import alive, ask
from sagalab.runtime.watch import Actor, Watch, shielded, wrap

BUSY = (5, 6)  # SQLITE_BUSY and SQLITE_LOCKED


class Sqlite(RealDatabase):
    """`home` is a connection to the test's database.

    One in memory has a single connection, so the processes share a copy of it in a file.
    """

    def __init__(self, name: str, watch: Watch, home: sqlite3.Connection, in_memory: bool) -> None:
        super().__init__(name, watch)
        self.home = home
        self.writer: SqliteLink | None = None
        self._exit = ExitStack()
        self._original = self._exit.enter_context(closing(connect(":memory:")))
        self._copy(home, self._original)
        self._restored = _stamp(home)
        self._shared_at: object = None  # the state of `home` that the shared copy has
        self._shared: sqlite3.Connection | None = None
        self._foreign_keys = in_memory and home.execute("PRAGMA foreign_keys").fetchone()[0]
        self._on_the_clock: dict[int, sqlite3.Connection] = {}
        if in_memory:
            self._path = Path(self._exit.enter_context(TemporaryDirectory()), "shared.sqlite")
            self._shared = self._exit.enter_context(closing(connect(self._path)))
        else:
            self._exit.callback(home.close)

    def restore(self) -> None:
        self.writer = None
        if len(self._on_the_clock) > 100:  # most are closed by now
            self._on_the_clock.clear()
        if _stamp(self.home) != self._restored:
            self._copy(self._original, self.home)
            self._restored, self._shared_at = _stamp(self.home), None

    def before_processes(self) -> None:
        if self._shared:
            if self._shared_at != _stamp(self.home):
                self._copy(self.home, self._shared)
            self._shared_at, self._unchanged = _stamp(self.home), _stamp(self._shared)

    def after_processes(self) -> None:
        if self._shared and _stamp(self._shared) != self._unchanged:
            self._copy(self._shared, self.home)
            self._restored = self._shared_at = ()

    def close(self) -> None:
        with self._exit:
            self.restore()

    @contextmanager
    def connecting(self) -> Iterator[None]:
        """The app's own code connects, so that its pragmas, functions and converters all apply."""

        def redirected(original: Any, *args: Any, **options: Any) -> sqlite3.Connection:
            name = args[0] if args else options.pop("database")
            # The lab's own lock does the waiting. A wait inside SQLite would never end.
            options |= {"check_same_thread": False, "timeout": 0}
            raw: sqlite3.Connection = original(self._path if self._shared else name, **options)
            raw.execute("PRAGMA synchronous = OFF")
            raw.execute("PRAGMA cache_spill = OFF")  # or a large transaction would lock readers out
            if self._foreign_keys:
                raw.execute("PRAGMA foreign_keys = ON")
            return raw

        with ExitStack() as stack, shielded():
            wrap(stack, sqlite3, "connect", redirected)
            wrap(stack, sqlite3.dbapi2, "connect", redirected)
            yield

    def link(self, raw: Any, actor: Actor) -> Link:
        if raw is self.home:
            self.watch.stop(
                "This engine hands one SQLite connection to everybody, and each process needs its "
                "own. Give `create_engine` a URL, and no `creator`."
            )
        return SqliteLink(self, raw, actor)

    def on_the_clock(self, raw: Any, sql: str) -> str:
        if id(raw) not in self._on_the_clock:
            self._on_the_clock[id(raw)] = raw
            follow_the_clock(raw)
        if shape_of(sql).verb == "ATTACH":
            self.watch.cannot_see("an attached SQLite database, which is not put back", "attach")
        return sql

    def _copy(self, source: sqlite3.Connection, target: sqlite3.Connection) -> None:
        def refuse_to_wait(status: int, *_: int) -> None:
            if status in BUSY:
                raise sqlite3.OperationalError("it is locked")

        try:
            source.backup(target, progress=refuse_to_wait)
        except sqlite3.OperationalError as error:
            self.watch.stop(
                f"The lab cannot copy the {self.resource} ({error}). "
                "Commit or close each connection that the test has left in a transaction."
            )


class SqliteLink(Link):
    database: Sqlite

    def __init__(self, database: Sqlite, raw: Any, actor: Actor) -> None:
        super().__init__(database, raw, actor)
        self.put_off: list[str] = []  # savepoints from before the real transaction
        self.spoiled = False  # a statement has failed, so PostgreSQL would refuse the next

    def autocommits(self) -> bool:
        mode = getattr(self.raw, "autocommit", -1)  # Python 3.12 has a second way to say it
        return self.raw.isolation_level is None if mode == -1 else bool(mode)

    def outage_error(self) -> Exception:
        return sqlite3.OperationalError("the connection to the database was lost")

    def kind_of(self, shape: Shape) -> Kind:
        """Django asks SQLite what it can do on each new connection, which is no fault point."""
        return "setting" if shape.sql.startswith("SELECT JSON(") else shape.kind

    def run_control(self, statement: Statement) -> Any:
        if statement.shape.verb == "ROLLBACK TO":
            self.spoiled = False
        self._refuse_if_spoiled()
        if self.database.writer is self:
            return statement.run()
        if statement.shape.kind == "savepoint":
            self.put_off.append(statement.sql)
        elif statement.shape.locks_at_once:
            self._lock()
        return None

    def run_statement(self, statement: Statement, writes: bool) -> Any:
        self._refuse_if_spoiled()
        had_the_lock = self.database.writer is self
        if not had_the_lock:
            if writes:
                self._lock()
            elif statement.locks:
                self._lock_if_it_finds_a_row(statement)
        self._changes_before = self.raw.total_changes
        result = self._attempt(statement)
        if writes and not had_the_lock:
            self._unlock_if_it_changed_nothing(statement)
        return result

    def run_commit(self, commit: Action) -> Any:
        if self.spoiled:
            self.rollback(self.undo)  # which is what PostgreSQL makes of this commit
        if self.database.writer is self:
            return self._unless_locked(commit)
        return self.raw.commit()  # a COMMIT in SQL would fail, since nothing really began

    def rollback(self, rollback: Action) -> Any:
        return super().rollback(self.undo)

    def undo(self) -> None:
        with suppress(sqlite3.ProgrammingError):  # it is closed, which has rolled it back
            self.raw.rollback()

    def changed_rows(self, statement: Statement) -> bool:
        """With RETURNING, SQLite counts nothing until the last row has been fetched."""
        if statement.cursor.description:
            try:
                self.raw.execute("SAVEPOINT sagalab")
            except sqlite3.OperationalError:  # refused, because the statement has rows to give
                return True
            self.raw.execute("RELEASE sagalab")
        return bool(self.raw.total_changes != self._changes_before)

    def release(self) -> None:
        self.put_off.clear()
        self.spoiled = False
        self._unlock()

    def _unlock_if_it_changed_nothing(self, write: Statement) -> None:
        """PostgreSQL would hold no row, so the transaction has not really begun after all."""
        if self.database.writer is self and not (write.shape.reshapes or self.changed_rows(write)):
            self.raw.rollback()
            self._unlock()

    def _unlock(self) -> None:
        if self.database.writer is self:
            self.database.writer = None
            if alive():
                ask("let_go", self)

    def _refuse_if_spoiled(self) -> None:
        if self.spoiled:
            raise sqlite3.InternalError(ABORTED)

    def _attempt(self, statement: Statement) -> Any:
        try:
            return self._unless_locked(statement.run)
        except Exception:
            self.spoiled = self.explicit or not self.autocommits()
            raise

    def _lock_if_it_finds_a_row(self, read: Statement) -> None:
        """PostgreSQL neither waits nor locks for a row that is not there, so look first."""
        while self._finds_a_row(read):
            if not self.database.writer:
                return self._lock()
            self._wait_for_the_writer()

    def _finds_a_row(self, read: Statement) -> bool:
        self._attempt(read)
        return bool(read.cursor.fetchall())

    def _wait_for_the_writer(self) -> None:
        ask("note", f"waits for a lock on the {self.database.resource}")
        if not ask("wait", lambda: not self.database.writer):
            self._give_up()
            raise sqlite3.OperationalError("database is locked")

    def _lock(self) -> None:
        database = self.database
        while database.writer:
            self._wait_for_the_writer()
        if self.explicit or not self.autocommits():
            database.writer = self
            ask("hold", self, lambda: self.close() if database.writer is self else None)
            for sql in self.put_off if self.raw.in_transaction else ["BEGIN", *self.put_off]:
                self.raw.execute(sql)

    def _unless_locked(self, action: Action) -> Any:
        try:
            return action()
        except sqlite3.OperationalError as error:
            if "locked" in str(error):
                self._give_up()
            raise

    def _give_up(self) -> None:
        self.database.watch.void = True
        self.database.watch.cannot_see(
            "SQLite's one lock, held by a cursor or by another connection of the same process; "
            "those schedules have no verdict, so try them on PostgreSQL",
            "sqlite-lock",
        )


def connect(name: object) -> sqlite3.Connection:
    """A connection of the lab's own."""
    with shielded():
        raw = sqlite3.connect(str(name), 0, isolation_level=None, check_same_thread=False, uri=True)
    raw.execute("PRAGMA synchronous = OFF")
    return raw


def _stamp(raw: sqlite3.Connection) -> tuple[int, ...]:
    """It changes whenever any connection has changed the database."""
    versions = (raw.execute(f"PRAGMA {name}_version").fetchone()[0] for name in ("data", "schema"))
    return raw.total_changes, *versions
