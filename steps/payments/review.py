"""The account's recent refunds and disputes, a page at a time. No webhook is needed for this."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, NamedTuple

from sqlalchemy import select

from steps.clock import now
from steps.context import provider
from steps.payments.models import PaymentRow, payments
from steps.provider import PAGE, Dispute, Refund

Kind = Literal["refunds", "disputes"]

# A refund can wait for 45 days and then fail for 30 more. An inquiry stays open for 120.
STILL_MOVING = timedelta(days=180)


class Page(NamedTuple):
    found: list[tuple[str, Refund | Dispute]]  # each of this shop's, with its order's id
    last: str | None  # to ask for the next page; None if there is none


def read_page(kind: Kind, after: str | None) -> Page:
    lister = provider.recent_refunds if kind == "refunds" else provider.recent_disputes
    listed: Sequence[tuple[str, Refund | Dispute]] = lister(now() - STILL_MOVING, after)
    if not listed:
        return Page([], None)
    rows = select(PaymentRow).where(PaymentRow.payment_id.in_(sorted({id for id, _ in listed})))
    with payments.read() as session:
        order_of = {row.payment_id: row.order_id for row in session.scalars(rows)}
    ours = [(order_of[payment_id], each) for payment_id, each in listed if payment_id in order_of]
    return Page(ours, listed[-1][1].id if len(listed) == PAGE else None)
