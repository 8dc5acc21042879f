"""The sweep's part in refunds. A refund has no deadline: it is sent again until it ends."""

from collections.abc import Iterator
from typing import TypeVar

from sqlalchemy import select
from sqlalchemy.orm import Session

from steps.clock import from_now, now
from steps.context import timing
from steps.orders import book
from steps.orders.models import Order, Refund, RefundState, StatementDue, orders
from steps.snapshot import OrderSnapshot
from tasks import outbox
from tasks.refunds import message_for, read_statement

Row = TypeVar("Row", Refund, StatementDue)

MAX_DOUBLINGS = 2
PENDING_DOUBLINGS = 10  # it may take weeks, and a webhook or the review tells when it ends


def resend_stalled(limit: int) -> None:
    with orders.begin() as session:
        for refund, order in _stalled(session, Refund, limit):
            outbox.send(session, order.id, message_for(refund, order))
        for due, order in _stalled(session, StatementDue, limit):
            outbox.send(session, order.id, read_statement.si(order, due.id))


def _stalled(session: Session, table: type[Row], limit: int) -> Iterator[tuple[Row, OrderSnapshot]]:
    stalled = select(table).where(table.due_at <= now()).order_by(table.due_at).limit(limit)
    for row in session.scalars(stalled.with_for_update(skip_locked=True)).all():
        row.resends += 1
        is_pending = isinstance(row, Refund) and row.state is RefundState.PENDING
        doublings = min(row.resends, PENDING_DOUBLINGS if is_pending else MAX_DOUBLINGS)
        row.due_at = from_now(timing.resend_after_s * 2**doublings)
        yield row, book.snapshot(session.get_one(Order, row.order_id), resent=True)
