"""The points at which a demonstration can stop a process, or make it fail.

The script raises a flag that names an effect. The first process to come to that effect lowers it,
and acts on it. Naming effects, not tasks, makes a script work on any learner's code.
"""

import logging
import threading
import time
from typing import Any

from celery import current_task
from sqlalchemy import Connection, Engine, event
from sqlalchemy.exc import OperationalError

from workshop import mistakes
from workshop.course.stages import work_folder
from workshop.flags import Flags
from workshop.lab.effects import ORDER_CONFIRMED, TRANSACTION

# Every flag of a demonstration starts with RUNNING, so that they can be lowered together.
RUNNING = "demo"
ARMED = "demo.armed."  # a trap that no process has come to yet
PAUSED = "demo.paused."  # a process is waiting there. It holds "task" or "request".
ERRORS = "demo.errors"  # what the learner's code has raised

EXPECTED_FROM = ("steps", "celery", "kombu", "redis")
FAIL, LOSE_REPLY = "fail", "lose-reply"
CUSTOMER = "customer"  # the name of each thread that sends a request for a script


def arm(trap: str, effect: str) -> None:
    Flags.inherited().hoist(f"{ARMED}{trap}.{effect}")


def spring(trap: str, *effects: str) -> bool:
    """True for the one process that finds the trap armed."""
    return any(Flags.inherited().lower(f"{ARMED}{trap}.{effect}") for effect in effects)


def pause_if_asked(when: str, *effects: str) -> None:
    raised = Flags.inherited()
    for effect in effects:
        if spring(when, effect):
            raised.write(name := f"{PAUSED}{when}.{effect}", "task" if current_task else "request")
            while name in raised:
                time.sleep(0.02)


def paused(kind: str) -> list[str]:
    """The flags of the tasks, or of the requests, that are waiting."""
    raised = Flags.inherited()
    return [name for name in raised.starting_with(PAUSED) if kind in raised.lines(name)]


def clear() -> None:
    raised = Flags.inherited()
    for name in raised.starting_with(RUNNING):
        raised.lower(name)


def install() -> None:
    """A listener on the class runs before the engine's own, which takes SQLite's write lock."""
    event.listen(Engine, "begin", _before_a_transaction)
    event.listen(Engine, "before_cursor_execute", _before_a_statement)
    logging.root.addHandler(LearnersErrors())


def _before_a_transaction(connection: Connection) -> None:
    writing = not connection.get_execution_options().get("reading")
    if writing and threading.current_thread().name == CUSTOMER:
        pause_if_asked("before", TRANSACTION)


def _before_a_statement(_: object, _cursor: object, sql: str, values: Any, *_rest: object) -> None:
    confirms = sql.startswith("UPDATE orders") and "'confirmed'" in f"{sql} {values}"
    if confirms and spring(FAIL, ORDER_CONFIRMED):
        raise OperationalError(sql, None, ConnectionError("the orders database did not answer"))


def _is_expected(error: BaseException) -> bool:
    """A step's own answer, such as a refusal, or an outage such as a script causes."""
    library = type(error).__module__.partition(".")[0]
    return library in EXPECTED_FROM or isinstance(error, ConnectionError | OperationalError)


class LearnersErrors(logging.Handler):
    """Flask and Celery only log an error, so a misspelt name would look like a lost message."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        if error and not _is_expected(error) and RUNNING in Flags.inherited():
            work = work_folder()
            if mistakes.place_of(error, work):
                Flags.inherited().write(ERRORS, mistakes.describe(error, work))
