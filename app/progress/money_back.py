"""What is unfinished about an order's refunds and disputes, in words for an operator."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import ColumnElement, and_, func, or_

from app.progress.records import Records
from app.web.wording import age
from steps.clock import from_now
from steps.context import timing
from steps.money import dollars
from steps.orders.models import Refund, RefundState
from steps.provider import DisputeStatus

LONGEST_PENDING = timedelta(days=1)  # at the provider, before a person should ask why
UNDECIDED = (DisputeStatus.INQUIRY, DisputeStatus.OPEN)  # the bank waits for the shop's answer


def stuck_refunds() -> ColumnElement[bool]:
    """The condition for a refund that should have finished by now."""
    since = func.coalesce(Refund.paid_at, Refund.created_at)
    late_here = and_(Refund.state != RefundState.PENDING, since < from_now(-timing.resend_after_s))
    late_there = since < from_now(-LONGEST_PENDING.total_seconds())
    return and_(Refund.due_at.is_not(None), or_(late_here, late_there))


def unfinished(records: Records) -> Iterator[str]:
    if records.owed_cents:
        yield f"The customer is still owed {dollars(records.owed_cents)}."
    for debt in records.debts:
        if debt.cents and debt.letter.closed_at:
            yield f"A failed refund was dismissed with {dollars(debt.cents)} not paid by the shop."
    yield from filter(None, map(_progress_of, records.refunds))
    for dispute in records.disputes:
        if dispute.status in UNDECIDED:
            yield f"A dispute of {dollars(dispute.amount_cents)} is open."


def _progress_of(refund: Refund) -> str:
    name = f"The refund of {dollars(refund.amount_cents)}"
    if refund.state is RefundState.REQUESTED and not refund.due_at:
        return f"{name} was dismissed, and the shop has not seen it paid."
    if not refund.due_at:
        return ""
    if refund.state is RefundState.PENDING:
        return f"{name} has been pending at the provider for {age(refund.created_at)}."
    if refund.paid_at:
        return f"{name} is waiting for its {'restock or ' if refund.restock else ''}mail."
    return f"{name} has been waiting for payments for {age(refund.created_at)}."
