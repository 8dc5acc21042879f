"""Reading the provider's side of the books, from an account that other software may use too."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from flask import current_app
from sqlalchemy import func, select

from steps.clock import now
from steps.context import provider
from steps.orders.models import Order, orders
from steps.payments.models import PaymentRow, payments
from steps.provider import Payment, Refund, Rejected, patiently

CLOCK_SKEW = timedelta(minutes=1)  # between the provider's clock and ours
PAGE = 100  # payments in one reply of the provider's


@dataclass
class Account:
    """Lists every payment, however long that takes."""

    since: datetime | None

    def payments(self) -> Iterator[Payment]:
        return provider.ledger(self.since and self.since - CLOCK_SKEW)

    def refunds(self, payment: Payment) -> list[Refund] | None:
        """None if there is no time to ask, so that only their sum can be checked."""
        return patiently(provider.refunds, payment.id)


@dataclass
class RecentPages(Account):
    """Lists about as many payments as there are orders, and raises TooMany if that is too few."""

    orders: int = 0

    def payments(self) -> Iterator[Payment]:
        if not _is_remote():  # nothing else uses the sandbox
            return super().payments()
        if (since := self.since) is None:
            with orders.read() as session:  # what is older than the shop belongs to others
                since = session.scalar(select(func.min(Order.created_at))) or now()
        return provider.ledger(since - CLOCK_SKEW, pages=self.orders // PAGE + 3)

    def refunds(self, payment: Payment) -> list[Refund] | None:
        return None if _is_remote() else super().refunds(payment)


class OneByOne(RecentPages):
    """Asks for each order's own payment, so it cannot see a payment that the shop has forgotten."""

    def payments(self) -> Iterator[Payment]:
        recent = select(Order.id).where(*[Order.created_at >= self.since] if self.since else [])
        with orders.read() as session:
            ids = session.scalars(recent).all()
        with payments.read() as session:
            ours = select(PaymentRow.payment_id).where(PaymentRow.order_id.in_(ids))
            payment_ids = session.scalars(ours).all()
        for payment_id in filter(None, payment_ids):
            try:
                yield provider.retrieve(payment_id)
            except Rejected:
                continue  # the order is then judged as one that the account has never heard of


def _is_remote() -> bool:
    return bool(current_app.extensions["settings"].stripe_key)
