"""Accepting a refund. Its row is the second saga's state, and also stores its idempotency key."""

from collections import Counter
from hashlib import sha256

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from steps.clock import from_now
from steps.context import timing
from steps.money import dollars
from steps.orders.models import Order, OrderStatus, Refund, RefundState
from steps.orders.refund_limit import cents_left
from steps.orders.requests import MAX_LINES, MAX_TOTAL_CENTS, BadOrder, Conflict, ItemRequest


class RefundRequest(BaseModel, frozen=True, extra="forbid"):
    amount_cents: int | None = Field(
        None, ge=1, le=MAX_TOTAL_CENTS, strict=True, description="By default, all that is left."
    )
    restock: list[ItemRequest] = Field([], max_length=MAX_LINES, description="Lines to put back.")

    @property
    def quantities(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for item in self.restock:
            totals[item.sku] += item.quantity
        return dict(sorted(totals.items()))


def accept(session: Session, order: Order, request: RefundRequest, key: str) -> tuple[Refund, bool]:
    """The key's refund, and whether this request made it."""
    if order.status is not OrderStatus.CONFIRMED:
        raise Conflict("order", f"it is {order.status}, and only a confirmed one can be refunded")
    refund_id, asked = _digest(order.id, key), _digest(request.amount_cents, request.quantities)
    left = cents_left(session, order.id)  # first, so that a repeat of the key also waits its turn
    if first := session.get(Refund, refund_id):
        if not _is_repeat(first, request, asked):
            raise BadOrder("Idempotency-Key", "it was already used for a different refund")
        return first, False
    if order.disputed_cents:  # the provider refunds no part of it, however little is disputed
        raise Conflict("order", "its payment is disputed, and the provider will not refund it")
    refund = Refund(id=refund_id, order_id=order.id, fingerprint=asked, restock=request.quantities)
    refund.amount_cents = _amount(request.amount_cents, left)
    refund.state, refund.due_at = RefundState.REQUESTED, from_now(timing.resend_after_s)
    _check_restock(refund.restock, units_left(session, order))
    session.add(refund)
    return refund, True


def units_left(session: Session, order: Order) -> dict[str, int]:
    """For each line, how many may still be put back. A refund that never paid restocks nothing."""
    left = {line.sku: line.quantity for line in order.lines}
    for refund in session.scalars(select(Refund).filter_by(order_id=order.id)):
        if refund.paid_at or refund.state is not RefundState.FAILED:
            left = {sku: units - refund.restock.get(sku, 0) for sku, units in left.items()}
    return left


def _is_repeat(first: Refund, request: RefundRequest, asked: str) -> bool:
    if first.fingerprint is None:  # a restore lost its request, and it was read from the provider
        return request.amount_cents in (None, first.amount_cents)
    return first.fingerprint == asked


def _amount(wanted: int | None, left: int) -> int:
    if left <= 0:
        raise Conflict("amount_cents", "nothing is left to refund")
    if wanted and wanted > left:
        raise Conflict("amount_cents", f"only {dollars(left)} is left to refund")
    return wanted or left


def _check_restock(wanted: dict[str, int], left: dict[str, int]) -> None:
    for sku, units in wanted.items():
        if sku not in left:
            raise BadOrder("restock", f"the order has no {sku}")
        if units > left[sku]:
            raise Conflict("restock", f"only {left[sku]:,} of {sku} can still be put back")


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]
