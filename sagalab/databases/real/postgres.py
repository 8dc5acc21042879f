"""A real PostgreSQL database. The server's own locks and isolation level decide every race."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from sagalab.databases.real.link import Action, Link, RealDatabase, Statement
from sagalab.databases.real.postgres_clock import Clock
from sagalab.databases.real.postgres_copy import Copy, Query
from sagalab.databases.sql import Kind, Shape
from sagalab.runtime.execution import alive, ask
from sagalab.runtime.watch import Actor, Watch, shielded

POLL_S = 0.002
IN_ERROR = 3  # libpq's PQTRANS_INERROR
ENDLESS_WAIT = (
    "a wait for a lock that nobody will free, such as one that the same process holds on another "
    "connection; those schedules have no verdict"
)
WRITING_FUNCTIONS = """
    SELECT DISTINCT proname FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND provolatile = 'v'
    AND prosrc ~* '(insert\\s+into|update\\s.*\\sset\\s|delete\\s+from)'
"""


def query_on(raw: Any) -> Query:
    def query(sql: str, *parameters: Any) -> list[Any]:
        with raw.cursor() as cursor:
            cursor.execute(sql, parameters or None)
            return [_cells(row) for row in cursor] if cursor.description else []

    return query


def autocommitting(connect: Callable[[], Any]) -> Any:
    raw = connect()
    raw.rollback()
    raw.autocommit = True
    return raw


class Postgres(RealDatabase):
    """`own` is a connection of the lab's, from psycopg or psycopg2, that autocommits."""

    def __init__(self, name: str, watch: Watch, own: Any, connect: Callable[[], Any]) -> None:
        super().__init__(name, watch)
        self.own, self.query = own, query_on(own)
        self.links: list[PostgresLink] = []  # those that may hold a lock
        self.statements = ThreadPoolExecutor(32, "sagalab")
        self.is_superuser = self.query("SHOW is_superuser")[0][0] == "on"
        self.writing_functions = {name for (name,) in self.query(WRITING_FUNCTIONS)}
        self._tuned: dict[int, Any] = {}
        self.query("SET lock_timeout = '10s'; SET synchronous_commit = off")
        self.query("SET client_min_messages = warning")
        try:
            self._clock = Clock(self.query, watch)
            self._copy = Copy(self.query, watch)
            if self._clock.originals:
                keeper = autocommitting(connect)
                self._clock.install(query_on(keeper), keeper.close)
        except own.Error as error:
            self._refuse(error)

    def restore(self) -> None:
        try:
            self._copy.restore()
        except self.own.Error as error:
            self._refuse(error)

    def close(self) -> None:
        try:
            self.restore()
        finally:
            self.statements.shutdown()
            self.own.close()
            self._clock.wait_until_put_back()

    def link(self, raw: Any, actor: Actor) -> Link:
        if id(raw) not in self._tuned:
            self._tuned[id(raw)] = raw
            query_on(raw)("SET synchronous_commit = off")
            raw.commit()
        return PostgresLink(self, raw, actor)

    def on_the_clock(self, raw: Any, sql: str) -> str:
        return self._clock.rewrite(sql)

    def settle(self) -> None:
        """Wait until each statement under way has ended or is blocked, so that runs repeat."""
        while open_ := self._under_way():
            blocked = all(map(self._is_blocked, open_.values()))
            if blocked and open_ == self._under_way():  # or one has ended, and may free the others
                return
            wait(open_, POLL_S, FIRST_COMPLETED)

    def _under_way(self) -> dict[Future[Any], int]:
        links = self.links
        return {
            each.under_way: each.pid
            for each in links
            if each.under_way and not each.under_way.done()
        }

    def _is_blocked(self, pid: int) -> bool:
        """Not in a deadlock, which the server is about to end."""
        chain = [pid]
        for each in chain:
            blockers = self.query("SELECT pg_blocking_pids(%s)", each)[0][0]
            if pid in blockers:
                return False
            chain += [blocker for blocker in blockers if blocker not in chain]
        return len(chain) > 1

    def _refuse(self, error: Exception) -> None:
        self.watch.stop(
            f"The lab cannot copy the {self.resource} or put it back: {str(error).strip()}\n"
            "Its user must own the tables, the test must leave no transaction open, and no other "
            "search may be using it."
        )


class PostgresLink(Link):
    database: Postgres

    def __init__(self, database: Postgres, raw: Any, actor: Actor) -> None:
        super().__init__(database, raw, actor)
        self.pid: int = raw.info.backend_pid
        self.under_way: Future[Any] | None = None
        self.advisory = False  # it may hold a lock that outlasts its transaction

    def autocommits(self) -> bool:
        return bool(self.raw.autocommit)

    def outage_error(self) -> Exception:
        error: Exception = self.raw.OperationalError("server closed the connection unexpectedly")
        return error

    def begin(self) -> None:
        query_on(self.raw)("BEGIN")

    def undo(self) -> None:
        if not self.raw.closed:
            self.raw.rollback()
            if self.raw.info.transaction_status:  # psycopg2 ignores a BEGIN that it did not send
                query_on(self.raw)("ROLLBACK")

    def kind_of(self, shape: Shape) -> Kind:
        if shape.kind == "read" and not shape.names.isdisjoint(self.database.writing_functions):
            return "write"
        return "setting" if shape.sql.startswith("SELECT set_config(") else shape.kind

    def run_statement(self, statement: Statement, writes: bool) -> Any:
        self.advisory |= any("advisory_lock" in name for name in statement.shape.names)
        return self._among_others(statement.run)

    def run_control(self, statement: Statement) -> Any:
        return self._among_others(statement.run)  # going back to a savepoint frees locks

    def run_commit(self, commit: Action) -> Any:
        if self.changes and self.raw.info.transaction_status == IN_ERROR:
            self.rollback(self.undo)  # which is what the server makes of this commit
        return self._among_others(commit, ends=True)  # a deferred constraint can wait for a lock

    def release(self) -> None:
        database = self.database
        database.settle()
        if self in database.links and not self.advisory:
            database.links.remove(self)
            if alive():
                ask("let_go", self)

    def close(self) -> None:
        if self.advisory and not self.raw.closed:
            self.undo()
            query_on(self.raw)("SELECT pg_advisory_unlock_all()")
        self.advisory = False
        self.rollback(self.undo)

    def _among_others(self, action: Action, ends: bool = False) -> Any:
        """While another transaction is open this may block, so it runs on a thread of its own."""
        database = self.database
        if self not in database.links:
            database.links.append(self)
            ask("hold", self, lambda: self.close() if self in database.links else None)
        if not (others := [link for link in database.links if link is not self]):
            return action()
        self._choose_victim(closes_a_circle=any(link.under_way for link in others))
        with shielded():
            self.under_way = future = database.statements.submit(action)
        try:
            database.settle()
            if not (ends and future.done()):  # a commit is told first, and then frees the others
                ask("wake")
            if not future.done():
                ask("note", f"waits for a lock on the {database.resource}")
                if not ask("wait", future.done):
                    database.watch.void = True
                    database.watch.cannot_see(ENDLESS_WAIT, "endless-wait")
        finally:
            while not future.done():
                self.raw.cancel()
                wait([future], POLL_S * 10)
            self.under_way = None
        return future.result()

    def _choose_victim(self, closes_a_circle: bool) -> None:
        """A deadlock fails whoever looks for one first. Make that the same process each time."""
        if self.database.is_superuser and self.raw.info.transaction_status != IN_ERROR:
            idle = not self.raw.info.transaction_status
            query_on(self.raw)(f"SET deadlock_timeout = '{'5ms' if closes_a_circle else '1h'}'")
            if idle:  # the app's own first statement must be the one that begins its transaction
                self.raw.commit()


def _cells(row: Any) -> tuple[Any, ...]:
    return tuple(row.values() if isinstance(row, dict) else row)
