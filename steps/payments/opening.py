"""Opening an order's one payment, when payments has no record of one.

That does not prove that there is none: a database that was restored from a backup has forgotten
the payments that were made since. So the provider is asked first. Only a new order skips that
request, because the provider still remembers the key of any payment that it could have.
"""

from datetime import datetime, timedelta

from steps.clock import now
from steps.context import provider, timing
from steps.outcomes import PermanentError, Reason, Refused
from steps.provider import BadAmount, Payment, Rejected, Status, Unclear
from steps.snapshot import OrderSnapshot

NEW_FOR = timedelta(minutes=1)
CLOCK_SKEW = timedelta(minutes=1)  # between the provider's clock and ours
FURTHEST_FIRST = (
    Status.CAPTURED,
    Status.AUTHORIZED,
    Status.PROCESSING,
    Status.REQUIRES_ACTION,
    Status.DECLINED,
    Status.CANCELLED,
    Status.NEW,
)


def find_or_create(order: OrderSnapshot) -> Payment:
    try:
        return find_forgotten(order) or _create(order)
    except BadAmount as refusal:
        raise Refused(Reason.AMOUNT_REFUSED) from refusal


def find_forgotten(order: OrderSnapshot) -> Payment | None:
    """None, with no remote call, for a new order."""
    if order.is_new and _is_young(order):
        return None
    return find(order, until=_last_chance(order))


def find(order: OrderSnapshot, until: datetime) -> Payment | None:
    """Of the order's payments at the provider, the one that got furthest."""
    since = order.placed_at or now() - timedelta(seconds=timing.saga_timeout_s)
    found = provider.find(order.id, since - CLOCK_SKEW, until + CLOCK_SKEW)
    return min(found, key=lambda payment: FURTHEST_FIRST.index(payment.status), default=None)


def _create(order: OrderSnapshot) -> Payment:
    if now() > _last_chance(order):  # `find_forgotten` would never see this one
        raise Refused(Reason.TIMED_OUT)
    try:
        return provider.create(order.id, order.total_cents, key=f"payment-{order.id}")
    except BadAmount:
        raise
    except Rejected as rejection:
        raise PermanentError(f"the order has a payment for another amount: {rejection}") from None
    except Unclear:
        if _is_young(order):
            raise
    # The provider may be repeating a stored 500. By now every copy looks first, so no key is safe.
    return provider.create(order.id, order.total_cents)


def _is_young(order: OrderSnapshot) -> bool:
    return order.placed_at is not None and now() - order.placed_at < NEW_FOR


def _last_chance(order: OrderSnapshot) -> datetime:
    return (order.placed_at or now()) + timedelta(seconds=timing.saga_timeout_s)
