"""Idempotency keys: each makes one order, and is kept for as long as the shop promises."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import aliased

from app.audit.cases import Case
from app.audit.findings import Damage, Faults, Finding
from steps.clock import now
from steps.context import timing
from steps.orders.models import IdempotencyKey, Order, orders
from steps.orders.requests import STOREFRONT


def repeated_keys(since: datetime | None) -> Iterator[Finding]:
    """A key may be used again once it has been kept for as long as the shop promises."""
    first, second = aliased(Order), aliased(Order)
    pairs = select(first.id, first.created_at, second.id, second.created_at).where(
        first.email == second.email,
        first.key == second.key,
        first.id < second.id,
        *([first.created_at >= since, second.created_at >= since] if since else []),
    )
    with orders.read() as session:
        for one, one_at, other, other_at in session.execute(pairs):
            if abs(one_at - other_at) < timedelta(days=timing.key_retention_days):
                text = f"orders {one[:8]} and {other[:8]} came from one idempotency key"
                yield Finding(Damage.ORDERED_TWICE, other, text)


def stored_key(case: Case, order: Order) -> Faults:
    """Without its key, a client's retry would be taken for a new order."""
    kept_until = order.created_at + timedelta(days=timing.key_retention_days, minutes=-1)
    key = case.one(IdempotencyKey)
    if not key and now() < kept_until:
        yield Damage.INCONSISTENT, "has lost its idempotency key"
    if key and (key.email not in (order.email, STOREFRONT) or key.key != order.key):
        yield Damage.INCONSISTENT, "has the idempotency key of another customer"
    if key and (key.reply or {}).get("id") != order.id:
        yield Damage.INCONSISTENT, "has an idempotency key whose reply is not about this order"
