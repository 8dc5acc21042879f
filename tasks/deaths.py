"""A task that kills its worker raises nothing, and is redelivered to kill the next one.

So a repeat is counted before it runs, and the count is cleared if it returns or raises. It
is kept by order and task: each re-send has a new message id, and would never reach the limit.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from celery.exceptions import Ignore
from sqlalchemy import delete

from steps.database import insert_new
from tasks import dead_letters
from tasks.envelope import AnyTask, is_repeat, message_of, order_id_of
from tasks.services import service_of

MAX_DEATHS = 4


@contextmanager
def counting(task: AnyTask) -> Iterator[None]:
    """Wraps the body of every task that works on an order."""
    if not is_repeat(task):  # a first delivery cannot have killed a worker yet, so skip the writes
        yield
        return
    _count(task)
    try:
        yield
    except Ignore:  # the step was refused or came too late, so there is nothing left to retry
        _clear(task, succeeded=True)
        raise
    except Exception:
        _clear(task, succeeded=False)
        raise
    _clear(task, succeeded=True)


def _count(task: AnyTask) -> None:
    service, key = service_of(task.name), {"order_id": order_id_of(task), "task": task.name}
    with service.database.begin() as session:
        insert_new(session, service.deaths, **key)
        deaths = session.get(service.deaths, key, with_for_update=True)
        if deaths is None:  # a duplicate has just ended, and cleared the count
            return
        if deaths.count < MAX_DEATHS:
            deaths.count += 1
            return
        # Park before unlocking, or a slow duplicate could end first and leave the letter open.
        cause = f"its worker died {deaths.count} times in a row"
        dead_letters.park(session, key["order_id"], task.name, message_of(task), cause)
    raise Ignore


def _clear(task: AnyTask, succeeded: bool) -> None:
    service, order_id = service_of(task.name), order_id_of(task)
    with service.database.begin() as session:
        session.execute(delete(service.deaths).filter_by(order_id=order_id, task=task.name))
        if succeeded:
            dead_letters.close_task(session, task)
