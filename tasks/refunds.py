"""A second saga on a confirmed order: pay, record, restock, mail.

Its first step is its pivot, so it has nothing to undo. A refund that fails goes to a person.
"""

from secrets import token_hex
from typing import Any, cast

from celery import chain
from celery.canvas import Signature
from sqlalchemy import delete, select
from sqlalchemy.orm import Session, object_session

from steps.clock import from_now
from steps.context import timing
from steps.inventory import returns
from steps.money import dollars
from steps.orders import refund_debts, refund_mail, refund_states
from steps.orders.models import Order, Origin, Refund, RefundState, StatementDue, orders
from steps.outcomes import PermanentError
from steps.payments import statements
from steps.snapshot import OrderSnapshot, RefundSnapshot, Statement
from tasks import dead_letters, outbox
from tasks.base import task


def message_for(row: Refund, order: OrderSnapshot) -> Signature[Any]:
    """What moves an unfinished refund on. It can safely be sent twice."""
    refund = _snapshot(row)
    if row.state is RefundState.REQUESTED:
        return pay_refund.si(order, refund.model_copy(update={"known": _known(row)}))
    if not row.paid_at:
        return read_statement.si(order, None)
    mail = send_refund_mail.si(order, refund)
    return chain(put_back_stock.si(order, refund), mail) if refund.restock else mail


def ask_for_statement(session: Session, order: OrderSnapshot) -> None:
    """The row stays, and the sweep keeps asking, until a statement read after now is recorded."""
    due = StatementDue(id=token_hex(16), order_id=order.id, due_at=from_now(timing.resend_after_s))
    session.add(due)
    outbox.send(session, order.id, read_statement.si(order, due.id))


@task("payments")
def pay_refund(order: OrderSnapshot, refund: RefundSnapshot) -> None:
    record_statement.delay(order, statements.pay(order, refund), None)


@task("payments")
def read_statement(order: OrderSnapshot, due_id: str | None) -> None:
    record_statement.delay(order, statements.read(order), due_id)


@task("orders")
def record_statement(order: OrderSnapshot, statement: Statement, due_id: str | None) -> None:
    with orders.begin() as session:
        for refund in refund_states.record_refunds(session, order.id, statement):
            if refund.paid_at:  # the customer is told that it was paid, or that it came back
                outbox.send(session, order.id, message_for(refund, order))
            if refund.origin is Origin.DUPLICATE and refund.state is RefundState.SUCCEEDED:
                dead_letters.alerts.error("order %s had a refund paid twice", order.id)
            if refund.state is RefundState.FAILED:
                cause = f"the refund of {dollars(refund.amount_cents)} failed: {refund.failure}"
                letter = refund_failed.si(order, cause, _snapshot(refund))
                dead_letters.park(session, order.id, refund_failed.name, letter, cause)
        _close_what_is_paid_off(session, order.id)
        for dispute in refund_states.record_disputes(session, order.id, statement):
            dead_letters.alerts.error("order %s is disputed: %s", order.id, dispute.id)
        session.execute(delete(StatementDue).filter_by(id=due_id))


@task("inventory")
def put_back_stock(order: OrderSnapshot, refund: RefundSnapshot) -> None:
    returns.put_back(order, refund)


@task("orders")
def send_refund_mail(order: OrderSnapshot, refund: RefundSnapshot) -> None:
    refund_mail.send(refund.id)


@task("orders")
def refund_failed(order: OrderSnapshot, cause: str, refund: RefundSnapshot | None = None) -> None:
    """Only ever a dead letter. A replay parks it again, since the customer is still unpaid."""
    raise PermanentError(cause)


def _snapshot(row: Refund) -> RefundSnapshot:
    return RefundSnapshot(id=row.id, amount_cents=row.amount_cents, restock=row.restock)


def _known(row: Refund) -> list[str]:
    ids = select(Refund.id).filter_by(order_id=row.order_id).order_by(Refund.id)
    return list(cast(Session, object_session(row)).scalars(ids))


def _close_what_is_paid_off(session: Session, order_id: str) -> None:
    debts = refund_debts.read_debts(session, session.get_one(Order, order_id))
    unpaid = {debt.letter.task for debt in debts if debt.cents}
    for name in sorted({debt.letter.task for debt in debts} - unpaid):
        dead_letters.close(session, order_id, name)
