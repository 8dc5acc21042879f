"""The databases that the code has touched so far, and each process's connections to them."""

import sqlite3
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path
from typing import Any

from sagalab.databases.real import permission, sqlite
from sagalab.databases.real.link import Action, Link, RealDatabase, Statement
from sagalab.databases.real.postgres import Postgres, autocommitting, query_on
from sagalab.runtime.watch import Actor, Watch, current_actor, exposed, shielded

UNSUPPORTED = (
    "The lab cannot put back a {} database. "
    "It works with SQLite, and with PostgreSQL through psycopg, psycopg2 or asyncpg."
)
BORROWED = (
    "A request or task used a connection that the test opened, as when a session is bound to one "
    "connection and rolled back after the test. Each process needs its own, and must really "
    "commit: bind sessions to the engine. The lab puts the database back itself."
)
IDENTITY = """
    SELECT current_database(), (SELECT setting FROM pg_settings WHERE name = 'data_directory'),
           pg_postmaster_start_time()
"""
UNCOMMITTED = "{} left changes uncommitted, and no other process can see those. Commit them."


class Databases:
    def __init__(self, watch: Watch, stack: ExitStack) -> None:
        self.watch, self.stack = watch, stack
        self.known: dict[Hashable, RealDatabase] = {}
        self.links: dict[int, Link] = {}  # by the id of the driver's connection
        self.tests_own: dict[int, tuple[Any, bool]] = {}  # open there; and whether it has written
        self.tidy_ups: list[Callable[[bool], None]] = []  # see `tidy_up`
        self.processes_run = False

    def sqlite(self, key: Hashable, raw: sqlite3.Connection) -> RealDatabase:
        """`key` and `raw` are kept only if the database is in memory."""
        path = raw.execute("PRAGMA database_list").fetchone()[2]
        key = Path(path).resolve() if path else key
        if key not in self.known:
            if path:
                permission.check_file(Path(path), self.watch)
            home = sqlite.connect(path) if path else raw
            self._add(key, sqlite.Sqlite(Path(path).stem or "SQLite", self.watch, home, not path))
        return self.known[key]

    def postgres(self, connect: Callable[[], Any]) -> RealDatabase:
        """`connect` gives a new connection, which the lab takes over."""
        with ExitStack() as stack:
            own = stack.enter_context(closing(autocommitting(connect)))
            [(name, folder, started)] = query_on(own)(IDENTITY)
            if (key := (name, started)) not in self.known:
                permission.check_postgres(name, folder, self.watch)
                self._add(key, Postgres(name, self.watch, own, connect))
                stack.pop_all()
        return self.known[key]

    def connecting(self, database: RealDatabase) -> AbstractContextManager[None]:
        return database.connecting() if isinstance(database, sqlite.Sqlite) else nullcontext()

    def adopt(self, database: RealDatabase, raw: Any, actor: Actor) -> Link:
        """A process has taken this connection."""
        link = self.links.get(id(raw))
        if not (link and link.actor is actor):
            link = self.links[id(raw)] = database.link(raw, actor)
            actor.cleanup.callback(self.let_go, link)
        return link

    def let_go(self, link: Link) -> None:
        if self.links.get(id(link.raw)) is link:
            del self.links[id(link.raw)]
            link.close()

    def execute(self, database: RealDatabase, raw: Any, statement: Statement) -> Any:
        if link := self._link(raw):
            return link.execute(statement)
        if current_actor.get():
            if exposed():
                self.must_own(raw)
        elif not self.processes_run:
            wrote = self.tests_own.get(id(raw), (raw, False))[1]
            self.tests_own[id(raw)] = raw, wrote or statement.shape.writes
        return statement.run()

    def commit(self, raw: Any, commit: Action) -> Any:
        self.tests_own.pop(id(raw), None)
        return link.commit(commit) if (link := self._link(raw)) else commit()

    def rollback(self, raw: Any, rollback: Action) -> Any:
        self.tests_own.pop(id(raw), None)
        return link.rollback(rollback) if (link := self._link(raw)) else rollback()

    def must_own(self, raw: Any) -> None:
        if id(raw) not in self.links:
            self.watch.stop(BORROWED)
        if not self._link(raw):
            self.shared_between_processes()
            raise RuntimeError("another process is using this connection")

    def shared_between_processes(self) -> None:
        self.watch.void = True
        self.watch.cannot_see(
            "one session or connection that two processes use at once; those races have no "
            "verdict, so give each its own, as `scoped_session` does",
            "shared-session",
        )

    def restore(self) -> None:
        self.processes_run = False
        self._tidy_up(forget=True)
        for database in self.known.values():
            database.restore()

    def before_processes(self) -> None:
        if any(wrote and _in_transaction(raw) for raw, wrote in self.tests_own.values()):
            self.watch.stop(UNCOMMITTED.format("`given`"))
        self._tidy_up(forget=False)
        self.processes_run = True
        for database in self.known.values():
            database.before_processes()

    def after_processes(self) -> None:
        self.processes_run = False
        self._tidy_up(forget=False)
        for database in self.known.values():
            database.after_processes()

    def _tidy_up(self, forget: bool) -> None:
        """End the test's own transactions. With `forget`, its sessions drop this run's objects."""
        for tidy_up in self.tidy_ups:
            tidy_up(forget)
        for raw, _ in self.tests_own.values():
            if _in_transaction(raw):
                raw.rollback()
        self.tests_own.clear()

    def _add(self, key: Hashable, database: RealDatabase) -> None:
        self.known[key] = database
        self.stack.callback(database.close)
        self.stack.callback(self._tidy_up, forget=True)  # `then` may have left a transaction open
        if self.processes_run:
            with shielded():
                database.before_processes()

    def _link(self, raw: Any) -> Link | None:
        link = self.links.get(id(raw))
        return link if link and link.actor is current_actor.get() else None


def _in_transaction(raw: Any) -> bool:
    if not isinstance(raw, sqlite3.Connection):
        return not raw.closed and bool(raw.info.transaction_status)
    try:
        return raw.in_transaction
    except sqlite3.ProgrammingError:  # it is closed
        return False
