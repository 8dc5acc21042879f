"""Bringing an order's refunds and disputes up to the provider's statement.

Statements arrive in any order. So a state only moves to the right, and an old one changes nothing.

    a refund:   requested -> pending -> succeeded -> failed
    a dispute:  open -> lost -> won
"""

from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import Session

from steps import provider
from steps.clock import from_now, now
from steps.context import timing
from steps.orders.models import Dispute, Order, Origin, Refund, RefundState
from steps.snapshot import Statement


def record_refunds(session: Session, order_id: str, statement: Statement) -> list[Refund]:
    """Returns the refunds whose state has changed."""
    order = session.get_one(Order, order_id, with_for_update=True)
    refunds = list(session.scalars(select(Refund).filter_by(order_id=order_id)))
    moved = []
    for seen in statement.refunds:
        refund, state = _match(session, order_id, refunds, seen), RefundState(seen.status)
        if refund.provider_id is None or _is_later(state, refund.state):
            refund.provider_id = seen.id
            moved.append(_move(refund, state, seen.failure))
    for refund in refunds:
        if refund.id == statement.rejected and refund.state is RefundState.REQUESTED:
            moved.append(_move(refund, RefundState.FAILED, "rejected"))
    paid = (each for each in refunds if each.state is RefundState.SUCCEEDED)
    order.refunded_cents = sum(each.amount_cents for each in paid)
    return moved


def record_disputes(session: Session, order_id: str, statement: Statement) -> list[Dispute]:
    """Returns the disputes that are new."""
    order = session.get_one(Order, order_id, with_for_update=True)
    known = list(session.scalars(select(Dispute).filter_by(order_id=order_id)))
    new = []
    for seen in statement.disputes:
        if not (dispute := next((each for each in known if each.id == seen.id), None)):
            cents, status = seen.amount_cents, seen.status
            new.append(Dispute(id=seen.id, order_id=order_id, amount_cents=cents, status=status))
        elif _is_later(seen.status, dispute.status):
            dispute.status = seen.status
    session.add_all(new)
    against_us = (each for each in known + new if each.status is not provider.DisputeStatus.WON)
    order.disputed_cents = sum(each.amount_cents for each in against_us)
    return new


def _match(session: Session, order_id: str, refunds: list[Refund], seen: provider.Refund) -> Refund:
    """Our row for one of the provider's refunds. It is added if we never asked for that refund."""
    for each in refunds:
        if each.provider_id == seen.id or (each.id == seen.reference and not each.provider_id):
            return each
    origin = Origin.DUPLICATE if seen.reference else Origin.PROVIDER
    facts = {"order_id": order_id, "amount_cents": seen.amount_cents, "origin": origin}
    refunds.append(refund := Refund(id=seen.id, restock={}, **facts))
    session.add(refund)
    return refund


def _move(refund: Refund, state: RefundState, failure: str | None) -> Refund:
    refund.state, refund.failure = state, failure
    if state is RefundState.SUCCEEDED:
        refund.paid_at = now()
    if state is RefundState.FAILED and not refund.paid_at:
        refund.due_at = None
    else:  # one that fails after it has paid must finish its restock, and correct its mail
        refund.due_at, refund.resends, refund.mailed_at = from_now(timing.resend_after_s), 0, None
    return refund


def _is_later(state: StrEnum, than: StrEnum) -> bool:
    in_order = list(type(state))
    return in_order.index(state) > in_order.index(than)
