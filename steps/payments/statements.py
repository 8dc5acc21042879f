"""Payments' part in refunds. Each function ends by reading what the provider has now."""

import logging

from steps.context import provider
from steps.outcomes import DONE
from steps.payments.calls import UnknownPayment, existing_id, inbox, look
from steps.payments.refund import refund_once
from steps.provider import Rejected, Status
from steps.snapshot import OrderSnapshot, RefundSnapshot, Statement

log = logging.getLogger(__name__)


def pay(order: OrderSnapshot, refund: RefundSnapshot) -> Statement:
    step = f"refund {refund.id}"
    if not inbox.recall(order.id, step):
        payment_id = existing_id(order)
        try:
            if _may_repeat_a_forgotten_one(payment_id, refund):
                return read(order)  # orders decides, once it has seen that one
            refund_once(payment_id, refund)
        except Rejected as rejection:
            log.warning("the provider rejected the refund %s: %s", refund.id, rejection)
        # After a no, a person makes a new refund. A late duplicate must not make this one too.
        inbox.record(order.id, step, DONE)
    statement = read(order)
    made = any(each.reference == refund.id for each in statement.refunds)
    return statement if made else statement.model_copy(update={"rejected": refund.id})


def read(order: OrderSnapshot) -> Statement:
    try:
        payment = look(existing_id(order))
    except UnknownPayment:
        return Statement()
    if payment.status is not Status.CAPTURED:
        return Statement()
    return Statement(refunds=provider.refunds(payment.id), disputes=list(payment.disputes))


def _may_repeat_a_forgotten_one(payment_id: str, refund: RefundSnapshot) -> bool:
    """After a restore, an operator may enter a refund again that the shop has already paid."""
    if refund.known is None:
        return False
    return any(
        made.amount_cents == refund.amount_cents and made.reference not in (None, *refund.known)
        for made in provider.refunds(payment_id)
    )
