"""An order's case: what the provider and each of the three databases say about it.

The provider is read first, then orders, and then the other services. So in a shop that is selling,
an order's state can lag behind its stock and its inboxes, but never lead them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from sqlalchemy import select

from app.audit.account import Account
from app.audit.counting import counting
from app.audit.ledger import Ledger
from steps import context
from steps.clock import now
from steps.database import Database
from steps.inventory.models import Hold
from steps.orders.models import IdempotencyKey, Order, Refund, Saga, orders
from steps.payments.models import InboxRow, PaymentRow
from steps.provider import Payment, Status
from steps.provider import Refund as ProvidersRefund
from tasks.services import SERVICES

Model = TypeVar("Model")

BATCH = 500
DATABASES = [service.database for service in SERVICES.values()]
UNREADABLE = (LookupError, ValueError, TypeError, AttributeError)  # from a value that no step wrote


@dataclass
class Batch:
    """Some orders' rows. Each table is read once, when the first of their cases asks for it."""

    ids: Sequence[str]
    account: Account
    asked_at: datetime  # just before the provider was read
    tables: dict[type[Any], dict[str, list[Any]] | None] = field(default_factory=dict)

    def rows(self, model: type[Any], order_id: str) -> list[Any]:
        if model not in self.tables:
            try:
                self.tables[model] = _read(model, self.ids)
            except UNREADABLE:  # each order reads its own rows, so that only one is blamed
                self.tables[model] = None
        table = self.tables[model]
        return (_read(model, [order_id]) if table is None else table)[order_id]


@dataclass
class Case:
    id: str
    payments: list[Payment]  # at the provider
    batch: Batch

    def all(self, model: type[Model]) -> list[Model]:
        return self.batch.rows(model, self.id)

    def one(self, model: type[Model]) -> Model | None:
        return next(iter(self.all(model)), None)

    @property
    def asked_at(self) -> datetime:
        return self.batch.asked_at

    @property
    def order(self) -> Order | None:
        """None if the orders database has lost it."""
        return self.one(Order)

    @property
    def saga(self) -> Saga | None:
        return self.one(Saga)

    @property
    def hold(self) -> Hold | None:
        return self.one(Hold)

    @property
    def link(self) -> PaymentRow | None:
        return self.one(PaymentRow)

    @property
    def captured(self) -> list[Payment]:
        return [each for each in self.payments if each.status is Status.CAPTURED]

    @property
    def taken_cents(self) -> int:
        return sum(each.amount_cents for each in self.captured)

    @property
    def refunded_cents(self) -> int:
        return sum(each.refunded_cents for each in self.captured)

    @property
    def kept_cents(self) -> int:
        return self.taken_cents - self.refunded_cents

    @property
    def held_cents(self) -> int:
        return sum(each.amount_cents for each in self.payments if each.status is Status.AUTHORIZED)

    @property
    def charges(self) -> int:
        """How many captures were not wholly refunded."""
        return sum(each.refunded_cents < each.amount_cents for each in self.captured)

    @cached_property
    def refunds_at_provider(self) -> list[ProvidersRefund] | None:
        """None if they could not be asked for. Most orders have none, and cost no call."""
        asked_for = any(row.step.startswith("refund ") for row in self.all(InboxRow))
        if not (self.refunded_cents or self.all(Refund) or asked_for):
            return []
        lists = [self.batch.account.refunds(each) for each in self.captured]
        return None if None in lists else [refund for some in lists for refund in some or ()]

    @property
    def paid_elsewhere(self) -> bool:
        """Its payment is in another account than the one in the settings, so it cannot be read."""
        if self.payments or not (self.link and self.link.payment_id):
            return False
        return self.link.account != context.account()

    @property
    def moved_since(self) -> bool:
        """It finished after the provider was read, so its `payments` may be out of date."""
        order = self.order
        return bool(order and order.finished_at and order.finished_at > self.asked_at)


def cases(account: Account, also_in: Sequence[type[Any]] = ()) -> Iterator[Case]:
    """Each order's case. Then those of ids that only the provider or the tables `also_in` know."""
    asked_at = now()
    with closing(Ledger()) as ledger:
        ledger.add(counting(account.payments(), "payments"))
        for model in also_in:
            with database_of(model).read() as session:
                ids = select(model.order_id).where(model.order_id.is_not(None))
                ledger.expect(session.scalars(ids.execution_options(yield_per=BATCH)))
        last = ""
        while known := _orders_after(last, account.since):
            batch, last = Batch(known, account, asked_at), known[-1]
            yield from (Case(each, ledger.take(each), batch) for each in known)
        while rest := ledger.rest(BATCH):
            with orders.read() as session:  # these are older than `since`, or were placed just now
                others = set(session.scalars(select(Order.id).where(Order.id.in_(rest))))
            batch = Batch([each for each in rest if each not in others], account, asked_at)
            found = [Case(each, ledger.take(each), batch) for each in rest]
            yield from (case for case in found if case.id not in others)


def database_of(model: type[Any]) -> Database:
    return next(each for each in DATABASES if issubclass(model, each.base))


def _read(model: type[Any], ids: Sequence[str]) -> dict[str, list[Any]]:
    column = Order.id if model is Order else model.order_id
    wanted = select(column, model).where(column.in_(ids))
    if model is IdempotencyKey:  # it has no index on the order's id
        wanted = wanted.where(model.key.in_(select(Order.key).where(Order.id.in_(ids))))
    found = defaultdict(list)
    with database_of(model).read() as session:
        for order_id, row in session.execute(wanted):
            found[order_id].append(row)
    return found


def _orders_after(last: str, since: datetime | None) -> Sequence[str]:
    ids = select(Order.id).where(Order.id > last).order_by(Order.id)
    with orders.read() as session:
        if since:  # in order of time, or the database would pass over every older order
            at = session.scalar(select(Order.created_at).filter_by(id=last)) or since
            later = Order.created_at >= at, (Order.created_at > at) | (Order.id > last)
            ids = select(Order.id).where(*later).order_by(Order.created_at, Order.id)
        return session.scalars(ids.limit(BATCH)).all()
