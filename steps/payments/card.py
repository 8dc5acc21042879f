"""Payments' three steps: authorize the card, capture the money, and void the authorization."""

import logging
from functools import partial

from steps.clock import now
from steps.context import provider
from steps.outcomes import DONE, PermanentError, Reason, Waiting
from steps.payments import calls, captured
from steps.payments.calls import attempt, inbox, look, payment_for, store
from steps.payments.models import payments
from steps.provider import Payment, Status
from steps.snapshot import OrderSnapshot

CLOSED = (Status.CAPTURED, Status.CANCELLED)

alerts = logging.getLogger("sagashop.alerts")


def authorize(order: OrderSnapshot) -> None:
    if inbox.recall(order.id, "authorize"):
        return
    payment = payment_for(order)
    if payment.status is Status.NEW:  # a second confirm would start the bank's challenge again
        card, way_back = order.payment_method, order.return_url
        confirm = partial(provider.confirm, payment_method=card, return_url=way_back)
        payment = attempt(confirm, payment.id, Status.AUTHORIZED)
    if payment.status is Status.REQUIRES_ACTION:
        store(order.id, action_url=payment.action_url)
        raise Waiting("authorize")  # the inbox stores no outcome, so the next message looks again
    accepted = payment.status in (Status.AUTHORIZED, Status.CAPTURED)
    inbox.record(order.id, "authorize", DONE if accepted else Reason.CARD_DECLINED)


def capture(order: OrderSnapshot) -> None:
    if inbox.recall(order.id, "capture"):
        return
    payment = attempt(provider.capture, calls.existing_id(order), Status.CAPTURED)
    if payment.status not in CLOSED:  # declined, but until it is cancelled a copy could capture it
        payment = attempt(provider.cancel, payment.id, Status.CANCELLED)
    if payment.status not in CLOSED:
        raise PermanentError(f"the provider will neither capture nor cancel {payment.id}")
    inbox.record(order.id, "capture", _outcome(order, payment))


def void(order: OrderSnapshot) -> None:
    if inbox.recall(order.id, "void"):
        return
    forgotten_id = calls.forgotten_id(order)
    with payments.begin() as session:
        inbox.leave_tombstone(session, order.id, "authorize")
        payment_id = calls.claim(session, order.id, forgotten_id)
    try:
        if payment_id:
            _cancel(order.id, payment_id)
    except calls.UnknownPayment as error:  # no retry can reach it, and an authorization lapses
        alerts.error("order %s: %s, so cancel it where it was made", order.id, error)
    inbox.record(order.id, "void", DONE)


def _outcome(order: OrderSnapshot, payment: Payment) -> str:
    """Staff may have got there first, in the provider's dashboard, and taken less or kept none."""
    if payment.status is Status.CANCELLED:
        return Reason.CARD_DECLINED
    if payment.amount_cents < order.total_cents or payment.refunded_cents == payment.amount_cents:
        return Reason.NOT_PAID_IN_FULL
    return DONE


def _cancel(order_id: str, payment_id: str) -> None:
    before = look(payment_id)  # once cancelled, it no longer says how far it got, or why not
    if before.status in (Status.AUTHORIZED, Status.CAPTURED):
        store(order_id, authorized_at=now())
    elif before.decline_code:
        store(order_id, decline_code=before.decline_code)
    after = attempt(provider.cancel, payment_id, Status.CANCELLED)
    if after.status is Status.CAPTURED:
        captured.give_back(after)
    elif after.status is not Status.CANCELLED:
        raise PermanentError(f"the provider will not cancel {payment_id}, which is {after.status}")
