"""The checkout on PostgreSQL, with a place for a fault before each write that lasts.

The writes are seen in the database driver, so any coordinator's are found.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from secrets import token_hex
from typing import Any, Self
from unittest.mock import patch

from psycopg.errors import LockNotAvailable, OperationalError
from psycopg.sql import SQL, Identifier
from sqlalchemy import make_url
from sqlalchemy.exc import DBAPIError
from two_phase_commit import checkout
from two_phase_commit.models import log

from app.audit import Damage, Finding
from lessons.electives import postgres
from lessons.electives.real_shop import Crash, RealShop, one_mug, running_app
from steps.database import db
from steps.inventory import shelf

PATIENCE = "300ms"  # for a lock; PostgreSQL's own default is to wait for ever
STATEMENTS = ("PREPARE TRANSACTION", "COMMIT PREPARED", "ROLLBACK PREPARED")
DECIDED = 'SELECT "commit" FROM decisions WHERE xmin = pg_current_xact_id_if_assigned()::xid'
WRITTEN = """SELECT relation::regclass::text FROM pg_locks
    WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'"""


@dataclass(frozen=True)
class Write:
    database: str  # orders, inventory or log
    statement: str  # COMMIT, or one of STATEMENTS
    connection: Any


When = Callable[[list[Write], Write], bool]  # given the writes so far, and the next


def before_write(number: int) -> When:
    return lambda done, _: len(done) == number


def between_the_commits(done: list[Write], write: Write) -> bool:
    return _commits(write) and any(map(_commits, done))


def after_the_votes(done: list[Write], _: Write) -> bool:
    return sum(write.statement == "PREPARE TRANSACTION" for write in done) == 2


def _commits(write: Write) -> bool:
    return write.database != "log" and write.statement.startswith("COMMIT")


@contextmanager
def two_databases(urls: Mapping[str, str]) -> Iterator[None]:
    for url in urls.values():
        name = Identifier(str(make_url(url).database))
        postgres.query(url, SQL("ALTER DATABASE {} SET lock_timeout = {}").format(name, PATIENCE))
    with running_app(urls):
        log.base.metadata.create_all(log.engine)
        yield


class InvoiceShop(RealShop):
    def __init__(self, urls: Mapping[str, str]) -> None:
        super().__init__()
        self.urls, self.patches = urls, ExitStack()
        self.fault: tuple[When, Callable[[Write], None]] | None = None
        self.fault_happened = self.dead = self.deaf = False
        self.actor = "coordinator"
        self.done: list[Write] = []

    def __enter__(self) -> Self:
        super().__enter__()
        for name in self.urls:
            dialect = db.engines[name].dialect
            for method, spy in (("do_execute", self._execute), ("do_commit", self._commit)):
                watched = partial(spy, name, getattr(dialect, method))
                self.patches.enter_context(patch.object(dialect, method, watched))
        return self

    def __exit__(self, *_: object) -> None:
        self.patches.close()
        for url in self.urls.values():
            postgres.release(url)
        super().__exit__()

    # What happens

    def buy(self, buyer: str = "Ann", quantity: int = 1) -> str:
        """What the buyer is told: confirmed, rolled back, blocked or nothing."""
        self.tell("shop", f"{buyer} orders {quantity} MUG")
        answer = "nothing"
        try:
            with self._process("coordinator"):
                stands = checkout.place_order(one_mug(quantity=quantity), token_hex())
                answer = "confirmed" if stands else "rolled back"
        except DBAPIError as error:
            if isinstance(error.orig, LockNotAvailable):
                self.tell(
                    "inventory", f"{buyer} waits for MUG's row lock, and gives up", fault=True
                )
                return "blocked"
        if answer != "nothing":
            self.tell("shop", f"{buyer}'s order is {answer}")
        return answer

    def recover(self) -> None:
        self.tell("recovery", "recovery runs")
        with self._process("recovery"):
            checkout.recover()

    # Faults. Each applies to the next process, once.

    def crash(self, when: When) -> None:
        def die(_: Write) -> None:
            self.tell(self.actor, f"{self.actor} crashes", fault=True)
            self.dead = True
            raise Crash

        self.fault, self.fault_happened = (when, die), False

    def cut_connection(self, when: When) -> None:
        def cut(write: Write) -> None:
            self.tell(write.database, f"the connection to {write.database} breaks", fault=True)
            write.connection.close()

        self.fault, self.fault_happened = (when, cut), False

    def lose_reply(self, when: When) -> None:
        """The write lasts, and whoever made it hears only of an error."""

        def deafen(_: Write) -> None:
            self.deaf = True

        self.fault, self.fault_happened = (when, deafen), False

    def stall_while_recovery_runs(self, when: When) -> None:
        def stall(_: Write) -> None:
            self.tell(self.actor, f"{self.actor} is slow, but alive", fault=True)
            with suppress(DBAPIError):  # recovery may meet one of its locks
                self.recover()

        self.fault, self.fault_happened = (when, stall), False

    # What can be seen

    def in_doubt(self) -> list[str]:
        """A database's name for each of its rows in `pg_prepared_xacts`."""
        return [name for name, url in self.urls.items() for _ in postgres.prepared(url)]

    def sold(self) -> int:
        return shelf.levels()["MUG"].sold

    def findings(self) -> list[Finding]:
        return [each for each in super().findings() if each.damage is not Damage.NOT_PAID]

    @contextmanager
    def _process(self, actor: str) -> Iterator[None]:
        outer, self.actor, self.done = (self.actor, self.done), actor, []
        try:
            with suppress(Crash):
                yield
        finally:
            if self.dead:
                for name in self.urls:
                    db.engines[name].dispose()
            self.actor, self.done = outer
            self.dead, self.deaf, self.fault = False, False, None

    def _execute(self, name: str, execute: Any, cursor: Any, sql: str, *rest: Any) -> None:
        statement = next(filter(sql.upper().startswith, STATEMENTS), None)
        with self._watching(name, statement, cursor.connection):
            execute(cursor, sql, *rest)

    def _commit(self, name: str, commit: Any, pooled: Any) -> None:
        tables = [table for (table,) in pooled.dbapi_connection.execute(WRITTEN)]
        name = "log" if "decisions" in tables else name
        said = self._decision(pooled.dbapi_connection) if name == "log" else None
        with self._watching(name, "COMMIT" if tables else None, pooled.dbapi_connection, said):
            commit(pooled)

    def _decision(self, connection: Any) -> str:
        """What the transaction that is about to commit has done to the log."""
        if not (new := connection.execute(DECIDED).fetchone()):
            return "the log has a decision already, and it stands"
        logged = f"logs the decision to {'commit' if new[0] else 'roll back'}"
        if self.actor == "recovery":
            return f"the log has no decision, so recovery {logged}"
        return f"{self.actor} {logged}"

    @contextmanager
    def _watching(
        self, name: str, statement: str | None, connection: Any, said: str | None = None
    ) -> Iterator[None]:
        if self.dead:
            raise Crash
        if not statement:
            yield
            return
        write = Write(name, statement, connection)
        if self.fault and self.fault[0](self.done, write):
            (_, strike), self.fault, self.fault_happened = self.fault, None, True
            strike(write)
        yield
        self.done.append(write)
        self.tell(self.actor, said or f"{statement} in {name}", peer=name)
        if self.deaf:
            self.deaf = False
            self.tell(name, f"the reply from {name} is lost", fault=True)
            connection.close()
            raise OperationalError("the connection is lost")
