"""The confirmation mail, sent at least once.

A crash between sending and recording sends it again, under the same Message-ID.
"""

from hashlib import sha256

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session, joinedload

from steps.clock import from_now, now
from steps.context import mailer, timing
from steps.database import changed
from steps.mailer import Mail
from steps.money import dollars
from steps.orders import book
from steps.orders.mail_footer import footer
from steps.orders.models import Order, Saga, orders
from steps.outcomes import PermanentError

ORDER = select(Order).filter_by(id=bindparam("order")).options(joinedload(Order.lines))
STOP_RESENDING = update(Saga).filter_by(order_id=bindparam("order")).values(due_at=None)


def send(order_id: str) -> None:
    with orders.read() as session:
        order = session.scalars(ORDER, {"order": order_id}).unique().one()
    if order.mailed_at:
        return
    try:
        mailer.send(_write(order))
    except PermanentError:  # stop trying, or the mail server may ban the shop as a spammer
        with orders.begin() as session:
            changed(session, STOP_RESENDING, order=order_id)
        raise
    with orders.begin() as session:
        changed(session, STOP_RESENDING, order=order_id)
        changed(session, book.UPDATE_ORDER, order=order_id, mailed_at=now())


def resume(session: Session, order_id: str) -> None:
    """Have the sweep watch again over a mail that was refused."""
    unmailed = select(Order.id).filter_by(id=order_id, mailed_at=None)
    saga = update(Saga).where(Saga.order_id.in_(unmailed))
    session.execute(saga.values(due_at=from_now(timing.resend_after_s)))


def _write(order: Order) -> Mail:
    lines = "".join(f"  {line.quantity} x {line.name}\n" for line in order.lines)
    return Mail(
        # Mail servers log this header, and the order's id is a secret.
        message_id=f"<{sha256(order.id.encode()).hexdigest()[:32]}@sagashop.invalid>",
        to=order.email,
        subject=f"Your order {order.id[:8]} is confirmed",
        body=f"Thank you. We charged {dollars(order.total_cents)} for:\n\n{lines}\n{footer(order)}",
    )
