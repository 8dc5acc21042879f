"""Calling the provider about an order's one payment, with no transaction open.

The payment's id is committed before any money moves. A payment moves money only once,
so repeating a call by that id is safe, and its status always tells what happened.
"""

from collections.abc import Callable

from sqlalchemy import update
from sqlalchemy.orm import Session

from steps.clock import now
from steps.context import provider
from steps.database import insert_new
from steps.inbox import Inbox
from steps.outcomes import PermanentError, Reason, Refused, Undone
from steps.payments import opening
from steps.payments.models import InboxRow, PaymentRow, payments
from steps.provider import BadAmount, Payment, Rejected, Status, Unclear
from steps.snapshot import OrderSnapshot

inbox = Inbox(payments, InboxRow)


class UnknownPayment(PermanentError):
    """The payment was made at another provider, or in another account."""


def payment_id_for(order: OrderSnapshot) -> str:
    """The id of the order's one payment, which is opened if there is none."""
    return _stored_id(order) or _open(order).id


def payment_for(order: OrderSnapshot) -> Payment:
    """The order's one payment as the provider has it now. It is opened if there is none."""
    payment_id = _stored_id(order)
    return look(payment_id) if payment_id else _open(order)


def existing_id(order: OrderSnapshot) -> str:
    """The id of a payment that must exist by now. This never opens one."""
    if payment_id := _stored_id(order):
        return payment_id
    if found := opening.find_forgotten(order) or opening.find(order, until=now()):
        return _link(order, found).id
    raise UnknownPayment("this account at the provider has no payment for the order")


def forgotten_id(order: OrderSnapshot) -> str | None:
    """The id of the order's payment, if the provider has one and this database has no row."""
    found = None if _row(order) else opening.find_forgotten(order)
    return found.id if found else None


def claim(session: Session, order_id: str, payment_id: str | None) -> str | None:
    """Authorize and void race to insert one row, and both go by what the winner wrote."""
    if insert_new(session, PaymentRow, order_id=order_id, payment_id=payment_id):
        return payment_id
    return session.get_one(PaymentRow, order_id).payment_id


def store(order_id: str, **columns: object) -> None:
    """Change the order's row in `payments`, in a transaction of its own."""
    with payments.begin() as session:
        session.execute(update(PaymentRow).filter_by(order_id=order_id).values(columns))


def look(payment_id: str) -> Payment:
    """The payment as the provider has it now."""
    try:
        return _unless_processing(provider.retrieve(payment_id))
    except Rejected:
        raise UnknownPayment(f"this account at the provider has no {payment_id}") from None


def attempt(call: Callable[[str], Payment], payment_id: str, wanted: Status) -> Payment:
    """The payment after a call. Raises Unclear while the call may yet take effect."""
    try:
        payment = call(payment_id)
    except BadAmount as refusal:
        raise Refused(Reason.AMOUNT_REFUSED) from refusal
    except Rejected:
        return look(payment_id)
    except Unclear:
        if (payment := look(payment_id)).status is not wanted:
            raise
    return _unless_processing(payment)


def _row(order: OrderSnapshot) -> PaymentRow | None:
    with payments.read() as session:
        return session.get(PaymentRow, order.id)


def _stored_id(order: OrderSnapshot) -> str | None:
    if (row := _row(order)) and row.payment_id is None:
        raise Undone("authorize")
    return row.payment_id if row else None


def _open(order: OrderSnapshot) -> Payment:
    try:
        payment = opening.find_or_create(order)
    except Refused as refusal:
        inbox.record(order.id, "authorize", refusal.reason)
        raise
    return _unless_processing(_link(order, payment))


def _link(order: OrderSnapshot, payment: Payment) -> Payment:
    """If two are created at once, the one that loses the claim is never confirmed."""
    with payments.begin() as session:
        payment_id = claim(session, order.id, payment.id)
    if payment_id is None:
        raise Undone("authorize")
    return payment if payment_id == payment.id else look(payment_id)


def _unless_processing(payment: Payment) -> Payment:
    if payment.status is Status.PROCESSING:
        raise Unclear(f"{payment.id} is still being processed")
    return payment
