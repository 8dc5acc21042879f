"""SQLAlchemy's async engines. During a search, each one runs on the matching blocking driver.

An async engine is an ordinary `Engine` inside, called through a greenlet. With a blocking driver
under it, its statements lock, wait and fail as any other engine's do, on no particular event loop.
"""

import asyncio
import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from typing import Any

from sqlalchemy import create_engine, event
from sqlalchemy.exc import MissingGreenlet
from sqlalchemy.pool import StaticPool
from sqlalchemy.util import await_only

from sagalab.runtime.watch import Watch, installed, replace, shielded

BLOCKING = {"aiosqlite": "pysqlite", "asyncpg": "psycopg", "psycopg": "psycopg"}
LOCKING = re.compile(r"\b(INSERT|UPDATE|DELETE|MERGE|SHARE|LOCK|IMMEDIATE)\b|advisory", re.I)
LIBPQ_NAMES = {"host", "port", "user", "password", "passfile"}  # the same in asyncpg


def make_blocking(engine: Any, in_memory: bool, watch: Watch, stack: ExitStack) -> None:
    """Until the stack closes. The engine keeps its listeners and its execution options."""
    if source := getattr(engine, "_proxied", None):  # it is a copy, from `execution_options`
        if source.dialect.is_async:
            make_blocking(source, in_memory, watch, stack)
        replace(stack, engine, "dialect", source.dialect)
    elif driver := BLOCKING.get(engine.dialect.driver):
        if driver == "psycopg" and not installed("psycopg"):
            watch.stop("The lab runs an asyncpg engine through psycopg. Install psycopg[binary].")
        with shielded():
            twin = _twin(engine, driver, in_memory)
        stack.callback(twin.dispose)
        _serve_greenlets(twin)
        replace(stack, engine, "dialect", twin.dialect)
        replace(stack, engine, "pool", twin.pool)


def _twin(engine: Any, driver: str, in_memory: bool) -> Any:
    dialect = engine.dialect
    url = engine.url.set(drivername=f"{dialect.name}+{driver}")
    arguments = dict(inspect.getclosurevars(engine.pool._creator).nonlocals.get("cparams", {}))
    arguments.pop("context", None)  # psycopg's adapters, which each dialect makes for itself
    if dialect.driver == "asyncpg":
        url, arguments = url.set(query={}), _for_libpq(arguments)
    options: dict[str, Any] = {
        "json_serializer": dialect._json_serializer,
        "json_deserializer": dialect._json_deserializer,
    }
    if level := getattr(dialect, "_on_connect_isolation_level", None):
        options["isolation_level"] = level
    if in_memory:
        options["poolclass"], arguments["check_same_thread"] = StaticPool, False
    twin = create_engine(url, connect_args=arguments, future=True, **options)
    for name in ("connect", "checkout", "checkin"):
        for listener in getattr(engine.pool.dispatch, name).listeners:
            if not getattr(listener, "__module__", "").startswith("sqlalchemy."):
                event.listen(twin.pool, name, listener)
    if in_memory and (record := vars(engine.pool).get("connection")):
        with twin.connect() as connection:
            _copy(record.driver_connection, connection.connection.driver_connection)
    return twin


def _for_libpq(given: dict[str, Any]) -> dict[str, Any]:
    settings = (given.get("server_settings") or {}).items()
    options = (f"-c{name}={value}".replace(" ", r"\ ") for name, value in settings)
    return {name: given[name] for name in LIBPQ_NAMES & given.keys()} | {
        "options": " ".join(options)
    }


def _copy(source: Any, target: Any) -> None:
    """On a thread of its own, because this one may be running an event loop."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, source.backup(target)).result()


def _serve_greenlets(twin: Any) -> None:
    """Give a blocking dialect what SQLAlchemy's async layer expects of its own."""
    dialect = twin.dialect

    class Context(dialect.execution_ctx_cls):  # type: ignore[name-defined, misc]
        def create_default_cursor(self) -> Any:
            return _Cursor(super().create_default_cursor())

        create_server_side_cursor = create_default_cursor

        def post_exec(self) -> None:
            """Other coroutines get their turn after a statement, unless they might need its lock.

            They could not wait for it, because a wait here stops the whole event loop.
            """
            super().post_exec()
            self.cursor.read_all()
            source = getattr(getattr(self, "compiled", None), "statement", None)
            for_update = getattr(source, "_for_update_arg", None) is not None
            if for_update or LOCKING.search(self.statement):
                locking.add(id(self._dbapi_connection.dbapi_connection))
            holds = id(self._dbapi_connection.dbapi_connection) in locking
            with suppress(MissingGreenlet):  # the lab itself is asking
                await_only(_nothing() if holds else asyncio.sleep(0))

    def end(original: Any, connection: Any) -> None:
        locking.discard(id(getattr(connection, "dbapi_connection", connection)))
        original(connection)

    locking: set[int] = set()  # the connections whose transaction may hold a lock
    dialect.execution_ctx_cls, dialect.supports_server_side_cursors = Context, True
    dialect.do_commit = partial(end, dialect.do_commit)
    dialect.do_rollback = partial(end, dialect.do_rollback)


async def _nothing(*_: object) -> None:
    pass


class _Cursor:
    """An async driver's cursor has read all its rows before another coroutine runs."""

    _async_soft_close = _nothing

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor

    def read_all(self) -> None:
        if self._cursor.description:
            rows = iter(self._cursor.fetchall())
            self.fetchone = partial(next, rows, None)
            self.fetchmany = lambda size=1: list(islice(rows, size))
            self.fetchall = lambda: list(rows)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cursor, name)
