"""The sweep: without it, one lost message holds an order's money and stock for ever.

The chain is the fast path. The saga row and this job are the guarantee.
"""

from datetime import datetime, timedelta

from sqlalchemy import select

from steps.clock import from_now, now
from steps.context import timing
from steps.orders import book
from steps.orders.models import Order, Saga, State, orders
from steps.outcomes import Reason
from tasks import outbox, refund_sweep
from tasks.base import Job, task
from tasks.broker import longest_queue
from tasks.chain import messages_for
from tasks.compensation import compensate
from tasks.dead_letters import alerts

BATCH = 200
TRICKLE = 5  # re-sends in one run while the queues are long: more would only lengthen them
MAX_DOUBLINGS = 2


@task("orders", base=Job)
def sweep() -> None:
    _cancel_overdue()
    limit = TRICKLE if longest_queue() > BATCH else BATCH
    _resend_stalled(limit)
    refund_sweep.resend_stalled(limit)


def _cancel_overdue() -> None:
    overdue = select(Saga).where(Saga.state == State.STARTED, Saga.deadline <= now())
    with orders.begin() as session:
        for saga in session.scalars(overdue.limit(BATCH).with_for_update(skip_locked=True)).all():
            order = session.get_one(Order, saga.order_id)
            compensate(session, book.snapshot(order), Reason.TIMED_OUT)


def _resend_stalled(limit: int) -> None:
    stalled = select(Saga).where(Saga.due_at <= now()).order_by(Saga.due_at)
    with orders.begin() as session:
        for saga in session.scalars(stalled.limit(limit).with_for_update(skip_locked=True)).all():
            if saga.deadline <= now():
                alerts.error("order %s is past its deadline in %s", saga.order_id, saga.state)
            saga.resends += 1
            saga.due_at = _next_resend(saga)
            order = book.snapshot(session.get_one(Order, saga.order_id), resent=True)
            outbox.send(session, order.id, *messages_for(saga.state, order))


def _next_resend(saga: Saga) -> datetime:
    """One falls just before the deadline, for a customer who has passed the bank unannounced."""
    usual = from_now(timing.resend_after_s * 2 ** min(saga.resends, MAX_DOUBLINGS))
    last_call = saga.deadline - timedelta(seconds=2 * timing.sweep_interval_s)
    return last_call if saga.state is State.STARTED and now() < last_call < usual else usual
