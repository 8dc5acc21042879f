"""Django's connections. Each process is a thread, so Django gives it connections of its own."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing
from contextvars import ContextVar
from functools import partial
from typing import Any

from django.apps import apps
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper
from django.db.models.sql.compiler import SQLCompiler

from sagalab.databases.real import sqlite
from sagalab.databases.real.found import UNSUPPORTED, Databases
from sagalab.databases.real.link import RealDatabase, Statement
from sagalab.runtime.watch import current_actor, shielded, wrap

IN_ATOMIC = (
    "The test runs inside a transaction, so no other process could see its rows, and `on_commit` "
    "would never fire. Mark it `@pytest.mark.django_db(transaction=True)`, and call `explore` "
    "outside `atomic`."
)

_locks: ContextVar[bool] = ContextVar("select_for_update", default=False)


class Connections:
    def __init__(self, databases: Databases, stack: ExitStack) -> None:
        self.databases, self.watch, self.stack = databases, databases.watch, stack
        self.met: dict[str, RealDatabase] = {}
        self.idle: dict[str, list[Any]] = defaultdict(list)  # connecting to a server is slow
        self.tests_own = {each.alias: each for each in connections.all(initialized_only=True)}
        if any(each.in_atomic_block for each in self.tests_own.values()):
            self.watch.stop(IN_ATOMIC)
        wrap(stack, BaseDatabaseWrapper, "connect", self._connect)
        wrap(stack, BaseDatabaseWrapper, "_commit", partial(_end, databases.commit))
        wrap(stack, BaseDatabaseWrapper, "_rollback", partial(_end, databases.rollback))
        wrap(stack, CursorWrapper, "_execute", self._execute)
        wrap(stack, CursorWrapper, "_executemany", self._execute)
        wrap(stack, SQLCompiler, "execute_sql", _note_locking)
        databases.tidy_ups.append(_forget_content_types)

    def _connect(self, original: Callable[[Any], None], wrapper: Any) -> None:
        if not (actor := current_actor.get()):
            return original(wrapper)
        database = self._meet(wrapper)
        reusable = wrapper.vendor == "postgresql" and not getattr(wrapper, "pool", None)
        idle = self.idle[wrapper.alias]
        with ExitStack() as stack, shielded(), self.databases.connecting(database):
            if idle:
                wrap(stack, wrapper, "get_new_connection", lambda *_: idle.pop())
            original(wrapper)
            link = self.databases.adopt(database, wrapper.connection, actor)

        def close() -> None:
            if self.databases.links.get(id(link.raw)) is link:
                self.databases.let_go(link)
                if reusable and not link.raw.closed:
                    idle.append(link.raw)
                else:
                    type(wrapper)._close(wrapper)

        wrapper._close = close
        actor.cleanup.callback(close)
        return None

    def _execute(self, original: Any, cursor: Any, sql: Any, parameters: Any, *rest: Any) -> Any:
        wrapper = cursor.db
        database, raw = self._meet(wrapper), wrapper.connection
        text = sql if isinstance(sql, str) else sql.as_string(raw)
        run = partial(original, cursor, database.on_the_clock(raw, text), parameters, *rest)
        wrapper.validate_no_broken_transaction()
        with wrapper.wrap_database_errors:
            statement = Statement(text, parameters, cursor.cursor, run, _locks.get())
            return self.databases.execute(database, raw, statement)

    def _meet(self, wrapper: Any) -> RealDatabase:
        if wrapper.alias not in self.met:
            with shielded():
                self.met[wrapper.alias] = self._database(wrapper)
            self.stack.callback(_close_all, self.idle[wrapper.alias])
        return self.met[wrapper.alias]

    def _database(self, wrapper: Any) -> RealDatabase:
        if wrapper.vendor == "postgresql":
            connect = partial(wrapper.Database.connect, **wrapper.get_connection_params())
            return self.databases.postgres(connect)
        if wrapper.vendor != "sqlite":
            self.watch.stop(UNSUPPORTED.format(wrapper.vendor))
        name = str(wrapper.settings_dict["NAME"])
        if name == ":memory:":  # Django's test databases have a name that any connection can open
            return self.databases.sqlite(wrapper.alias, self.tests_own[wrapper.alias].connection)
        return self.databases.sqlite(name, self.stack.enter_context(closing(sqlite.connect(name))))


def _end(end: Callable[..., Any], original: Callable[[Any], None], wrapper: Any) -> Any:
    with wrapper.wrap_database_errors:
        return end(wrapper.connection, partial(original, wrapper))


def _note_locking(original: Callable[..., Any], compiler: Any, *args: Any, **more: Any) -> Any:
    """On SQLite, Django leaves FOR UPDATE out of the statement."""
    token = _locks.set(bool(compiler.query.select_for_update))
    try:
        return original(compiler, *args, **more)
    finally:
        _locks.reset(token)


def _forget_content_types(forget: bool) -> None:
    """Django caches them, so the first run would make a query that no later one makes."""
    if forget and apps.is_installed("django.contrib.contenttypes"):
        apps.get_model("contenttypes", "ContentType").objects.clear_cache()


def _close_all(idle: list[Any]) -> None:
    for raw in idle:
        raw.close()
