"""Payments' part in a checkout. No transaction is open while the provider is called."""

from steps.charging import provider
from steps.database import insert_new
from steps.outcomes import PermanentError, Reason, Refused, Undone
from steps.payments.models import PaymentRow, payments
from steps.provider import Rejected
from steps.snapshot import OrderSnapshot


def charge(order: OrderSnapshot) -> None:
    with payments.read() as session:
        row = session.get(PaymentRow, order.id)
    if row and row.payment_id is None:
        raise Undone("charge")
    if row:
        return
    key = f"charge-{order.id}"
    try:
        payment = provider.charge(order.id, order.total_cents, order.payment_method, key)
    except Rejected as rejection:
        raise Refused(Reason.CARD_DECLINED) from rejection
    if claim(order.id, payment.id) is None:  # the undo came and went during the call
        give_back(payment.id)
        raise Undone("charge")


def refund(order: OrderSnapshot) -> None:
    if payment_id := claim(order.id, None):  # a row with no payment is the tombstone
        give_back(payment_id)


def claim(order_id: str, payment_id: str | None) -> str | None:
    """The charge and its undo race for one row, and both go by what the winner wrote."""
    with payments.begin() as session:
        insert_new(session, PaymentRow, order_id=order_id, payment_id=payment_id)
        return session.get_one(PaymentRow, order_id).payment_id


def give_back(payment_id: str) -> None:
    try:
        provider.refund(payment_id, key=f"refund-{payment_id}")
    except Rejected as rejection:
        if not provider.retrieve(payment_id).refunded_cents:
            raise PermanentError(f"the provider will not refund {payment_id}") from rejection
