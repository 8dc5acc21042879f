"""Every SQLAlchemy engine, 1.4 or 2. In a process, it hands out connections of the lab's own."""

import gc
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy.engine import Connection, Engine
from sqlalchemy.pool import QueuePool
from sqlalchemy.pool.base import _ConnectionFairy

from sagalab.databases.real import permission
from sagalab.databases.real.async_engines import make_blocking
from sagalab.databases.real.found import BORROWED, UNCOMMITTED, UNSUPPORTED, Databases
from sagalab.databases.real.link import RealDatabase, Statement
from sagalab.databases.real.sessions import Sessions
from sagalab.runtime.watch import current_actor, exposed, shielded, wrap

DRIVERS = ("pysqlite", "psycopg", "psycopg2")
OPEN_POOLS = 8


class Engines:
    def __init__(self, databases: Databases, stack: ExitStack) -> None:
        self.databases, self.watch, self.stack = databases, databases.watch, stack
        # By dialect, which an engine shares with its copies from `execution_options`.
        self.met: dict[Any, tuple[RealDatabase, Any]] = {}
        self.meeting = False
        gc.collect()  # the engines and sessions of earlier tests
        self.sessions = Sessions(databases, stack)
        databases.tidy_ups.append(self._close_old_pools)
        self._look_in_memory()
        wrap(stack, Connection, "__init__", self._before_connecting)
        wrap(stack, Engine, "raw_connection", self._connect)
        wrap(stack, Connection, "_execute_context", self._before_executing)
        wrap(stack, _ConnectionFairy, "cursor", self._cursor)

    def _look_in_memory(self) -> None:
        """Only the test's thread can reach such a database, so it cannot wait until it is met."""
        for engine in [each for each in gc.get_objects() if issubclass(type(each), Engine)]:
            if _is_in_memory(engine) and engine.dialect not in self.met:
                with suppress(Exception):  # another test's, and closed
                    self._make_blocking(engine)
                    if self._has_tables(engine):
                        self._meet(engine)

    def _close_old_pools(self, forget: bool) -> None:
        """Code that makes a new engine in each task would use up the server's connections."""
        for _, pool in list(self.met.values())[:-OPEN_POOLS] if forget else ():
            pool.dispose()

    def _has_tables(self, engine: Any) -> bool:
        return bool(_borrow(engine).execute("SELECT 1 FROM sqlite_master").fetchall())

    def _make_blocking(self, engine: Any) -> None:
        if engine.dialect.is_async:
            make_blocking(engine, _is_in_memory(engine), self.watch, self.stack)

    def _before_connecting(
        self, original: Any, connection: Any, /, engine: Any, *args: Any, **more: Any
    ) -> None:
        self._make_blocking(engine)
        original(connection, engine, *args, **more)

    def _connect(self, original: Callable[..., Any], engine: Any, *args: Any, **more: Any) -> Any:
        self._make_blocking(engine)
        database, pool = self._use(engine)
        if not (actor := current_actor.get()):
            return original(engine, *args, **more)
        with shielded(), self.databases.connecting(database):
            connection = pool.connect()
            self.databases.adopt(database, connection.dbapi_connection, actor)
        return connection

    def _before_executing(self, original: Any, connection: Any, *args: Any, **more: Any) -> Any:
        """This meets an engine whose connection was opened before `explore`."""
        if isinstance(connection.engine, Engine) and not self.meeting:
            if connection.dialect.is_async:
                self.watch.stop(BORROWED)
            self._use(connection.engine)
            if exposed() and not (connection.closed or connection.invalidated):
                self.databases.must_own(connection.connection.dbapi_connection)
        return original(connection, *args, **more)

    def _cursor(self, original: Callable[..., Any], *args: Any, **more: Any) -> Any:
        if exposed() and not sys._getframe(2).f_globals["__name__"].startswith("sqlalchemy"):
            self.watch.cannot_see("SQL on a raw cursor, which goes round SQLAlchemy", "raw-cursor")
        return original(*args, **more)

    def _use(self, engine: Any) -> tuple[RealDatabase, Any]:
        if engine.dialect in self.sessions.uncommitted:
            self.watch.stop(UNCOMMITTED.format("Before `explore`, the test"))
        return self.met.get(engine.dialect) or self._meet(engine)

    def _meet(self, engine: Any) -> tuple[RealDatabase, Any]:
        dialect = engine.dialect
        if dialect.driver not in DRIVERS or dialect.is_async:
            self.watch.stop(UNSUPPORTED.format(engine.url.drivername))
        pool = _pool_like(engine)
        self.meeting = True
        try:
            with shielded():
                database = self._database(engine, pool)
        finally:
            self.meeting = False
        self.stack.callback(pool.dispose)
        for name in ("do_execute", "do_executemany", "do_execute_no_params"):
            wrap(self.stack, dialect, name, partial(self._execute, database))
        wrap(self.stack, dialect, "do_commit", partial(_end, self.databases.commit))
        wrap(self.stack, dialect, "do_rollback", partial(_end, self.databases.rollback))
        wrap(self.stack, dialect, "do_close", self._close)
        self.met[dialect] = database, pool
        return database, pool

    def _database(self, engine: Any, pool: Any) -> RealDatabase:
        if _is_in_memory(engine):
            shared = "cache=shared" in str(engine.url)
            return self.databases.sqlite(str(engine.url) if shared else pool, _borrow(engine))
        if engine.dialect.name == "postgresql":
            return self.databases.postgres(partial(_take, pool))
        if not engine.url.database.startswith("file:"):  # a listener may write as it connects
            permission.check_file(Path(engine.url.database), self.watch)
        with closing(_take(pool)) as raw:
            return self.databases.sqlite(pool, raw)

    def _execute(
        self, database: RealDatabase, original: Any, cursor: Any, sql: str, *rest: Any, **more: Any
    ) -> Any:
        context = more.get("context") or rest[-1]
        parameters = rest[0] if rest and rest[0] is not context else ()
        source = getattr(getattr(context, "compiled", None), "statement", None)
        locks = getattr(source, "_for_update_arg", None) is not None
        raw = cursor.connection
        run = partial(original, cursor, database.on_the_clock(raw, sql), *rest, **more)
        return self.databases.execute(database, raw, Statement(sql, parameters, cursor, run, locks))

    def _close(self, original: Callable[[Any], None], raw: Any) -> None:
        if link := self.databases.links.get(id(raw)):
            self.databases.let_go(link)
        original(raw)


def _end(end: Callable[..., Any], original: Callable[[Any], None], connection: Any) -> Any:
    return end(getattr(connection, "dbapi_connection", connection), partial(original, connection))


def _is_in_memory(engine: Any) -> bool:
    url = engine.url
    named = url.database and ":memory:" not in url.database and "mode=memory" not in str(url)
    return engine.dialect.driver in ("pysqlite", "aiosqlite") and not named


def _take(pool: Any) -> Any:
    """A new connection, which is the lab's from now on."""
    connection = pool.connect()
    connection.detach()
    raw, connection.dbapi_connection = connection.dbapi_connection, None
    return raw


def _borrow(engine: Any) -> Any:
    """The pool's one connection. Giving it back would roll back whatever the test has open."""
    record = engine.pool._do_get()
    try:
        return record.get_connection()
    finally:
        if isinstance(engine.pool, QueuePool):
            engine.pool._do_return_conn(record)


def _pool_like(engine: Any) -> Any:
    """It connects as the engine's own pool does, with the app's listeners, and has no limit."""
    own = engine.pool
    return QueuePool(own._creator, 20, -1, dialect=engine.dialect, _dispatch=own.dispatch)
