"""Payments' part in a checkout. No transaction is open while the provider is called."""

from steps.charging import provider
from steps.database import insert_new
from steps.outcomes import Reason, Refused
from steps.payments.models import PaymentRow, payments
from steps.provider import Rejected
from steps.snapshot import OrderSnapshot


def charge(order: OrderSnapshot) -> None:
    try:
        payment = provider.charge(order.id, order.total_cents, order.payment_method)
    except Rejected as rejection:
        raise Refused(Reason.CARD_DECLINED) from rejection
    with payments.begin() as session:
        insert_new(session, PaymentRow, order_id=order.id, payment_id=payment.id)
