"""SQLAlchemy's statements and transactions, as the app would have them without the test's.

A session's commit counts as one, even where a fixture has made it release a savepoint, or flush.
"""

import linecache
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch
from weakref import WeakKeyDictionary, WeakSet

from sqlalchemy import event, inspect
from sqlalchemy.engine import Engine
from sqlalchemy.orm import Session

from sagalab.runtime.execution import Died
from sagalab.runtime.watch import shielded, wrap
from sagalab.survey.watching import messages, mocks, rows, source
from sagalab.survey.watching.copy import Copy, Scene, current_copy, current_process, rolled_back
from sagalab.survey.watching.kept import Kept
from sagalab.survey.watching.run import current_run


class Write(NamedTuple):
    sql: str
    parameters: Any
    process: Copy | None
    request: object  # what the test was calling

    def is_mine(self) -> bool:
        if self.process or current_process():
            return self.process is current_process()
        return self.request is not None and self.request is source.call_from_the_test()


class Transactions:
    def __init__(self, stack: ExitStack) -> None:
        self.writes: WeakKeyDictionary[Any, list[Write]] = WeakKeyDictionary()  # by connection
        self.added: WeakKeyDictionary[Any, list[Write]] = WeakKeyDictionary()  # by session
        self.joined: WeakKeyDictionary[Any, WeakSet[Any]] = WeakKeyDictionary()  # by session
        self.held: WeakSet[Any] = (
            WeakSet()
        )  # connections whose transaction no task or session began
        self.kept: dict[int, Kept] = {}  # by the driver's connection, during a trial
        self.flushing: Write | None = None  # whose objects are being flushed
        listeners: list[tuple[Any, str, Callable[..., Any]]] = [
            (Engine, "begin", self._begin),
            (Engine, "after_cursor_execute", self._executed),
            (Engine, "commit", self._commit),
            (Engine, "rollback", self._rollback),
            (Engine, "handle_error", _stay_connected),
            (Session, "after_begin", self._join),
            (Session, "after_attach", self._attach),
            (Session, "after_commit", partial(self._unless_nested, self._session_committed)),
            (Session, "after_transaction_end", self._session_ended),
        ]
        for target, name, listener in listeners:
            event.listen(target, name, listener)
            stack.callback(event.remove, target, name, listener)
        event.listen(Engine, "before_cursor_execute", self._execute, retval=True)
        stack.callback(event.remove, Engine, "before_cursor_execute", self._execute)
        wrap(stack, Session, "commit", self._commit_session)
        wrap(stack, Session, "flush", self._flush)
        stack.enter_context(patch.dict(messages.uncommitted, sqlalchemy=self._uncommitted))
        stack.enter_context(patch.dict(mocks.on_commit, sqlalchemy=self._commit_is_mocked))
        stack.enter_context(patch.dict(rolled_back, sqlalchemy=self._is_rolled_back))

    def before_trial(self, scene: Scene) -> None:
        """All that the test and the sender have written counts as committed."""
        for session in {*self.added, *self.joined}:
            with suppress(Exception):  # another test's
                session.flush()
        for connection in {*self.held, *self.writes}:
            if not connection.closed and connection.in_transaction():
                self._keep(scene, connection)

    # Statements

    def _execute(self, connection: Any, _: Any, sql: str, parameters: Any, *__: Any) -> Any:
        if not (copy := current_copy()):
            return sql, parameters
        kind, raw = rows.kind_of(sql), connection.connection.dbapi_connection
        foreign = any(each.process is not copy.host for each in self.writes.get(connection, ()))
        if connection in self.held or (foreign and copy.host):
            copy.borrowed = "sqlalchemy"
        if kind == "savepoint" and id(raw) in self.kept and copy.scene:
            return self.kept[id(raw)].in_place_of(sql), parameters
        if kind == "read":
            copy.before("read", "")
        elif kind == "write":
            name = str(connection.engine.url.database)
            copy.writes(name, sql, raw, partial(self._raw, connection, raw))
        return sql, parameters

    def _executed(self, connection: Any, cursor: Any, sql: str, parameters: Any, *_: Any) -> None:
        kind, copy = rows.kind_of(sql), current_copy()
        if kind == "write" and copy:
            copy.wrote(sql, cursor)
        if kind == "write" and rows.changed_rows(cursor):
            write = (self.flushing or _by_me())._replace(sql=sql, parameters=parameters)
            self.writes.setdefault(connection, []).append(write)
            if _autocommits(connection):
                self._committed(connection)
        elif kind == "read" and copy and copy.scene and copy.scene.tells_reads:
            copy.tell(f"read {rows.table_of(sql)}", peer="database")

    # Connections

    def _begin(self, connection: Any) -> None:
        modules = (source.module(frame) for frame, _ in source.of_the_test())
        if not current_copy() and "sqlalchemy.orm.session" not in modules:
            self.held.add(connection)

    def _is_rolled_back(self) -> bool:
        return any(not each.closed and each.in_transaction() for each in self.held)

    def _commit(self, connection: Any) -> None:
        try:
            self._before_commit([connection])
        except Died:  # SQLAlchemy does not roll back after a commit that raised
            connection.dialect.do_rollback(connection.connection)
            raise
        self._committed(connection)
        self.held.discard(connection)

    def _rollback(self, connection: Any) -> None:
        self._rolled_back(connection)
        if not (copy := current_copy()) or not copy.scene:
            self.held.discard(connection)

    def _before_commit(self, connections: Any) -> None:
        copy = current_copy()
        if copy and (copy.ended or any(self.writes.get(each) for each in connections)):
            copy.before("commit", "committing")

    def _committed(self, connection: Any) -> None:
        copy, told = current_copy(), self._take(connection)
        if copy and told is not None:
            copy.did(f"committed: {told}", "database")

    def _rolled_back(self, connection: Any) -> None:
        copy, told = current_copy(), self._take(connection)
        if copy and told and not copy.ended:
            copy.tell(f"rolled back: {told}", peer="database")

    def _take(self, connection: Any) -> str | None:
        copy, process = current_copy(), current_process()
        writes = [each for each in self.writes.pop(connection, ()) if each.process is process]
        words = (rows.words(*each[:2]) for each in writes if copy and copy.scene)
        return "; ".join(dict.fromkeys(words)) if writes else None

    def _keep(self, scene: Scene, connection: Any) -> None:
        raw = connection.connection.dbapi_connection
        if id(raw) in self.kept:
            self.kept[id(raw)].mark()
        else:
            self.kept[id(raw)] = Kept(connection, connection in self.held, scene.stack)
            scene.stack.callback(self.kept.pop, id(raw))

    @contextmanager
    def _raw(self, connection: Any, raw: Any) -> Iterator[Any]:
        kept = self.kept.get(id(raw))
        if (kept and kept.open) or (not connection.closed and connection.in_transaction()):
            yield raw
        else:
            with closing(connection.engine.raw_connection()) as fresh:
                yield fresh.dbapi_connection

    # Sessions

    def _join(self, session: Any, _: Any, connection: Any) -> None:
        self.joined.setdefault(session, WeakSet()).add(connection)

    def _attach(self, session: Any, thing: Any) -> None:
        if current_run() and inspect(thing).key is None:
            name = getattr(thing, "__tablename__", type(thing).__name__)
            insert = f"INSERT INTO {name} DEFAULT VALUES"
            self.added.setdefault(session, []).append(_by_me()._replace(sql=insert))

    def _commit_session(self, original: Callable[[Any], None], session: Any) -> None:
        __tracebackhide__ = True
        self._before_commit(self.joined.get(session, ()))
        original(session)
        self._session_committed(session)

    def _flush(self, original: Callable[..., None], session: Any, *args: Any, **more: Any) -> None:
        __tracebackhide__ = True
        added = self.added.pop(session, None)
        is_anothers = added and not session.dirty and not any(map(Write.is_mine, added))
        earlier, self.flushing = self.flushing, added[0] if added and is_anothers else None
        try:
            original(session, *args, **more)
        finally:
            self.flushing = earlier
        if current_run() and _stands_for_a_commit():
            self._before_commit(self.joined.get(session, ()))
            self._session_committed(session)

    def _commit_is_mocked(self) -> None:
        for session in {*self.added, *self.joined}:
            self.added.pop(session, None)
            self._session_committed(session)

    def _unless_nested(self, listener: Callable[[Any], None], session: Any) -> None:
        if not session.in_nested_transaction():
            listener(session)

    def _session_committed(self, session: Any) -> None:
        copy = current_copy()
        for connection in list(self.joined.get(session, ())):
            wrote = bool(self.writes.get(connection))
            self._committed(connection)
            if copy and wrote and not connection.closed and connection.in_transaction():
                copy.borrowed = "sqlalchemy"
                if copy.scene:
                    self._keep(copy.scene, connection)

    def _session_ended(self, session: Any, transaction: Any) -> None:
        if transaction.parent is None:
            self.added.pop(session, None)
            for connection in list(self.joined.pop(session, ())):
                self._rolled_back(connection)

    def after_copy(self, copy: Copy) -> None:
        """The next copy gets a session with no memory, as it would on another worker."""
        for session in {*self.added, *self.joined}:
            with suppress(Exception):  # another test's, or another thread's
                if copy.failed:
                    session.rollback()
                    continue
                session.flush()
                if any(w.process is copy for c in self.joined[session] for w in self.writes[c]):
                    copy.doubt("it leaves its writes for someone else to commit")
                    self._session_committed(session)
            with suppress(Exception), shielded():
                session.expire_all()

    def _uncommitted(self) -> str:
        groups = [*self.writes.values(), *self.added.values()]
        if mine := [write for group in groups for write in group if write.is_mine()]:
            return rows.words(*mine[-1][:2])
        for session in list(self.joined):
            for thing in (each for each in session.dirty if session.is_modified(each)):
                return f"update {getattr(thing, '__tablename__', type(thing).__name__)}"
        return ""


def _stay_connected(context: Any) -> None:
    """SQLAlchemy would drop the connection of a copy that dies, and the test's rows with it."""
    if isinstance(context.original_exception, Died):
        context.is_disconnect = False


def _by_me() -> Write:
    process = current_process()
    return Write("", (), process, None if process else source.call_from_the_test())


def _autocommits(connection: Any) -> bool:
    level = connection.get_execution_options().get("isolation_level")
    return "AUTOCOMMIT" in (level, getattr(connection.dialect, "_on_connect_isolation_level", ""))


def _stands_for_a_commit() -> bool:
    """A fixture has replaced `commit` with `flush`, so the line that led here says `commit`."""
    if source.caller().f_code.co_name in ("_autoflush", "_prepare_impl", "_take_snapshot"):
        return False  # the usual case, which has to be quick
    stack = [each for each in source.of_the_test() if source.module(each[0])[:8] != "sagalab."]
    names = {frame.f_code.co_name for frame, _ in stack if "sqlalchemy" in source.module(frame)}
    if names - {"flush"}:  # a real commit, or a query
        return False
    lines = (linecache.getline(frame.f_code.co_filename, line) for frame, line in stack[-3:])
    return any(re.search(r"\.commit\(", line) for line in lines)
