"""Django's statements and transactions, as the app would have them without the test's around them.

Under `TestCase` nothing really commits. So the app's outermost `atomic` counts as its transaction,
a write outside one counts as committed, and in a trial `on_commit` hooks fire when they would.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any
from unittest.mock import patch
from weakref import WeakKeyDictionary

from celery import Task
from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper

from sagalab.runtime.execution import Died
from sagalab.runtime.watch import wrap
from sagalab.survey.watching import messages, rows, source, tasks
from sagalab.survey.watching.copy import Copy, current_copy, current_process, rolled_back
from sagalab.survey.watching.run import current_run

THE_TEST = object()


@dataclass
class Block:
    owner: object  # the test, a copy of a task, or None for the rest of the app
    hooks: int  # how many were waiting when it began
    writes: list[tuple[str, Any]] = field(default_factory=list)


_blocks: WeakKeyDictionary[Any, list[Block]] = WeakKeyDictionary()


def listen(stack: ExitStack) -> None:
    wrap(stack, transaction.Atomic, "__enter__", _enter)
    wrap(stack, transaction.Atomic, "__exit__", _exit)
    wrap(stack, CursorWrapper, "_execute_with_wrappers", _execute)
    wrap(stack, BaseDatabaseWrapper, "on_commit", _on_commit)
    stack.enter_context(patch.dict(messages.uncommitted, django=_uncommitted))
    stack.enter_context(patch.dict(rolled_back, django=_is_rolled_back))


def after_fixture() -> None:
    """A block that is open when a fixture has been set up is there to roll the test back."""
    for blocks in _blocks.values():
        for block in blocks:
            block.owner = THE_TEST


def _own(connection: Any) -> list[Block]:
    """The blocks that the running process has opened, outermost first."""
    process, blocks = current_process(), _blocks.get(connection, [])
    return list(takewhile(lambda block: block.owner is process, reversed(blocks)))[::-1]


def _is_rolled_back() -> bool:
    return any(block.owner is THE_TEST for blocks in _blocks.values() for block in blocks)


def _is_borrowed(connection: Any) -> bool:
    return len(_blocks.get(connection, ())) > len(_own(connection))


def _acts_as_in_production(connection: Any) -> bool:
    run, copy = current_run(), current_copy()
    is_wanted = bool((run and run.forced) or (copy and copy.scene))
    return is_wanted and _is_borrowed(connection)


def _enter(original: Callable[[Any], None], atomic: Any) -> None:
    connection, owner = transaction.get_connection(atomic.using), current_process()
    is_tests = atomic._from_testcase or (not owner and _is_opened_by_the_test())
    savepoint, durable = atomic.savepoint, atomic.durable
    if _acts_as_in_production(connection) and not _own(connection):
        atomic.savepoint, atomic.durable, connection.needs_rollback = True, False, False
    try:
        original(atomic)
    finally:
        atomic.savepoint, atomic.durable = savepoint, durable
    block = Block(THE_TEST if is_tests else owner, len(connection.run_on_commit))
    _blocks.setdefault(connection, []).append(block)


def _is_opened_by_the_test() -> bool:
    """By its own code or decorator, or by Django while it makes the test's rows."""
    opener = source.caller()
    code, module = opener.f_code, source.module(opener)
    if module == "contextlib" and (decorated := opener.f_locals.get("func")):
        code = getattr(decorated, "__code__", code)
        return code.co_name.startswith("test") and source.is_test_file(code.co_filename)
    if code.co_name in ("get_or_create", "update_or_create") or module.endswith(".loaddata"):
        opener = source.caller("django.", "factory.", "contextlib")
    file = opener.f_code.co_filename
    return source.is_test_file(file) and (opener is source.outermost() or not tasks.are_in(file))


def _exit(original: Callable[..., None], atomic: Any, *error: Any) -> None:
    __tracebackhide__ = True
    connection, copy = transaction.get_connection(atomic.using), current_copy()
    own, blocks = _own(connection), _blocks.get(connection)
    if not blocks:
        return original(atomic, *error)
    works = error[0] is None and not connection.needs_rollback
    commits = works and len(own) == 1
    if commits and copy and own[0].writes:
        try:
            copy.before("commit", "committing")
        except Died as death:
            _exit(original, atomic, Died, death, None)
            raise
        copy.did(f"committed: {_told(copy, own[0].writes)}", "database")
    block = blocks.pop()
    if len(own) > 1 and (works or not atomic.savepoint):
        own[-2].writes += block.writes
    elif copy and block.writes and not (works or copy.ended):
        copy.tell(f"rolled back: {_told(copy, block.writes)}", peer="database")
    original(atomic, *error)
    if commits and _acts_as_in_production(connection):
        hooks = connection.run_on_commit[block.hooks :]
        del connection.run_on_commit[block.hooks :]
        for _, hook, robust in hooks:
            _fire(hook, robust)
    return None


def _on_commit(original: Any, connection: Any, func: Any, robust: bool = False) -> None:
    __tracebackhide__ = True
    if _acts_as_in_production(connection):
        if not _own(connection):
            return _fire(func, robust)
    elif (run := current_run()) and _is_borrowed(connection):
        run.held_back.add((source.here(), *_tasks_in(func)))
        if copy := current_copy():
            copy.reach.add(f"a hook at {source.here()}")
    return original(connection, func, robust)  # type: ignore[no-any-return]


def _fire(hook: Callable[[], object], robust: bool) -> None:
    __tracebackhide__ = True
    with suppress(Exception) if robust else nullcontext():
        hook()


def _tasks_in(hook: Any) -> list[str]:
    """One line may put off many tasks, as in a task class's own `apply_async`."""
    held: list[Any] = [getattr(getattr(hook, "func", hook), "__self__", None)]
    for cell in getattr(hook, "__closure__", None) or ():
        with suppress(ValueError):  # not assigned yet
            held.append(cell.cell_contents)
    return [str(each.name) for each in held if issubclass(type(each), Task)]


def _execute(original: Any, cursor: Any, sql: Any, parameters: Any, *rest: Any, **more: Any) -> Any:
    __tracebackhide__ = True
    run = partial(original, cursor, sql, parameters, *rest, **more)
    connection, copy = cursor.db, current_copy()
    kind = rows.kind_of(str(sql)) if current_run() else ""
    if kind not in ("read", "write"):
        return run()
    own = _own(connection)
    if copy:
        _before(copy, connection, kind, str(sql))
    with _alone(connection) if copy and copy.scene and not own else nullcontext():
        result = run()
    if kind == "write" and copy:
        copy.wrote(str(sql), cursor.cursor)
    if kind == "write" and rows.changed_rows(cursor.cursor):
        if own:
            own[-1].writes.append((str(sql), parameters))
        elif copy:
            copy.did(f"committed: {_told(copy, [(str(sql), parameters)])}", "database")
    elif kind == "read" and copy and copy.scene and copy.scene.tells_reads:
        copy.tell(f"read {rows.table_of(str(sql))}", peer="database")
    return result


def _before(copy: Copy, connection: Any, kind: str, sql: str) -> None:
    if _is_borrowed(connection):
        copy.borrowed = "django"
    if kind == "read":
        copy.before("read", "")
    else:
        copy.writes(connection.alias, sql, connection.connection, partial(_raw, connection.alias))


@contextmanager
def _alone(connection: Any) -> Iterator[None]:
    """With autocommit, a statement that fails spoils nothing."""
    if not _is_borrowed(connection):
        yield
        return
    connection.needs_rollback = False
    if connection.vendor != "postgresql":
        yield
        return
    rows.execute(connection.connection, "SAVEPOINT sagalab")
    try:
        yield
    except Exception:
        rows.execute(connection.connection, "ROLLBACK TO SAVEPOINT sagalab")
        raise
    finally:
        rows.execute(connection.connection, "RELEASE SAVEPOINT sagalab")


@contextmanager
def _raw(alias: str) -> Iterator[Any]:
    connections[alias].ensure_connection()
    yield connections[alias].connection


def _told(copy: Copy, writes: list[tuple[str, Any]]) -> str:
    words = (rows.words(*each) for each in writes if copy.scene)
    return "; ".join(dict.fromkeys(words))


def _uncommitted() -> str:
    mine = connections.all(initialized_only=True) if _blocks else ()
    writes = [write for each in mine for block in _own(each) for write in block.writes]
    return rows.words(*writes[-1]) if writes else ""
