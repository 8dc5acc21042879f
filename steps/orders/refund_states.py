"""Bringing an order's refunds and disputes up to the provider's statement.

Statements arrive in any order. So a state only moves to the right, and an old one changes nothing.

    a refund:   requested -> pending -> succeeded -> failed
    a dispute:  inquiry -> open -> prevented -> lost -> won
"""

from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import Session

from steps import provider
from steps.clock import from_now, now
from steps.context import timing
from steps.orders.models import Dispute, Order, Origin, Refund, RefundState
from steps.provider import DisputeStatus
from steps.snapshot import Statement

ESCALATION = DisputeStatus.INQUIRY, DisputeStatus.OPEN
ALREADY_PAID = "the shop has already paid this amount, before it was restored from a backup"


def record_refunds(session: Session, order_id: str, statement: Statement) -> list[Refund]:
    """Returns the refunds whose state has changed."""
    order = session.get_one(Order, order_id, with_for_update=True)
    refunds = list(session.scalars(select(Refund).filter_by(order_id=order_id)))
    moved, known = [], {each.id for each in refunds}
    for seen in statement.refunds:
        refund, state = _match(session, order_id, refunds, seen), RefundState(seen.status)
        if refund.provider_id is None or _is_later(state, refund.state):
            refund.provider_id = seen.id
            moved.append(_move(refund, state, seen.failure))
    forgotten = [each for each in refunds if each.origin is Origin.SHOP and each.id not in known]
    repeats = {each.amount_cents for each in forgotten if each.state is not RefundState.FAILED}
    for refund in (each for each in refunds if each.state is RefundState.REQUESTED):
        if refund.id == statement.rejected:
            moved.append(_move(refund, RefundState.FAILED, "rejected"))
        elif refund.amount_cents in repeats:
            moved.append(_move(refund, RefundState.FAILED, ALREADY_PAID))
    paid = (each for each in refunds if each.state is RefundState.SUCCEEDED)
    order.refunded_cents = sum(each.amount_cents for each in paid)
    return moved


def record_disputes(session: Session, order_id: str, statement: Statement) -> list[Dispute]:
    """Returns the disputes that now need an answer."""
    order = session.get_one(Order, order_id, with_for_update=True)
    rows = {each.id: each for each in session.scalars(select(Dispute).filter_by(order_id=order_id))}
    to_answer = []
    for seen in statement.disputes:
        if not _changes(seen, row := rows.get(seen.id)):
            continue
        is_raised = row is None or (row.status, seen.status) == ESCALATION
        row = rows[seen.id] = row or Dispute(id=seen.id, order_id=order_id)
        row.amount_cents, row.status = seen.amount_cents, seen.status
        row.refundable = seen.refundable
        session.add(row)
        to_answer += [row] if is_raised else []
    order.disputed_cents = sum(_as_seen(each).withheld_cents for each in rows.values())
    return to_answer


def is_news(session: Session, seen: provider.Refund | provider.Dispute) -> bool:
    """Whether a statement that held this would change anything."""
    if isinstance(seen, provider.Dispute):
        return _changes(seen, session.get(Dispute, seen.id))
    rows = (session.get(Refund, each) for each in (seen.reference, seen.id) if each)
    row = next((each for each in rows if each and each.provider_id == seen.id), None)
    return row is None or _is_later(RefundState(seen.status), row.state)


def _changes(seen: provider.Dispute, row: Dispute | None) -> bool:
    if row is None or row.refundable is None:
        return True
    return seen != _as_seen(row) and not _is_later(row.status, seen.status)


def _as_seen(row: Dispute) -> provider.Dispute:
    return provider.Dispute(row.id, row.amount_cents, row.status, bool(row.refundable))


def _match(session: Session, order_id: str, refunds: list[Refund], seen: provider.Refund) -> Refund:
    """Our row for one of the provider's refunds. It is added if there is none."""
    for each in refunds:
        if each.provider_id == seen.id:
            return each
    asked = next((each for each in refunds if each.id == seen.reference), None)
    if asked and not asked.provider_id:
        return asked
    if seen.reference and not asked:  # made by a void, or forgotten in a restore
        refund = Refund(id=seen.reference, origin=Origin.SHOP)
    else:
        refund = Refund(id=seen.id, origin=Origin.DUPLICATE if asked else Origin.PROVIDER)
    refund.order_id, refund.amount_cents, refund.restock = order_id, seen.amount_cents, {}
    refunds.append(refund)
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
