"""What each service has written down about some orders. Any of them may be down."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from app.progress.interventions import Act
from app.web.outages import parts_down, read_rows
from steps.database import Database
from steps.inventory.models import Hold, HoldState, InboxRow, inventory
from steps.orders.models import Dispute, Intervention, Order, Refund, Saga, orders
from steps.orders.refund_debts import Debt, debts
from steps.outcomes import Reason
from steps.payments import models as payments
from steps.tables import DeadLetterColumns, InboxColumns
from tasks.services import SERVICES

INBOXES = {
    name: (service.database, service.database.model_with(InboxColumns))
    for name, service in SERVICES.items()
    if service.database is not orders  # the saga's row is all the inbox that orders needs
}


@dataclass(frozen=True)
class Records:
    order: Order
    saga: Saga | None
    inbox: dict[tuple[str, str], InboxColumns]  # by service and step
    payment: payments.PaymentRow | None
    hold_expired: bool
    ever_parked: list[DeadLetterColumns]
    interventions: list[Intervention]  # the oldest first
    refunds: list[Refund]  # the oldest first
    disputes: list[Dispute]
    unread: set[str]  # the services whose database did not answer

    @property
    def letters(self) -> dict[str, DeadLetterColumns]:
        """The open dead letters, by task."""
        return {each.task: each for each in self.ever_parked if not each.closed_at}

    @property
    def given_up(self) -> set[str]:
        """The tasks whose letters are closed, and which the sweep will not send again."""
        closed = {each.task for each in self.ever_parked if each.closed_at}
        return closed if self.saga and not self.saga.due_at else set()

    @property
    def debts(self) -> list[Debt]:
        return debts(self.order, self.refunds, self.ever_parked)

    @property
    def owed_cents(self) -> int:
        """What failed refunds have left unpaid, unless an operator has dismissed them."""
        owed = sum(debt.cents for debt in self.debts if not debt.letter.closed_at)
        return min(owed, self.order.total_cents - self.order.refunded_cents)

    @property
    def payment_id(self) -> str | None:
        return self.payment.payment_id if self.payment else None

    @property
    def cancelled_by_operator(self) -> bool:
        return any(each.action == Act.CANCELLED for each in self.interventions)

    @property
    def shortages(self) -> dict[str, int]:
        """By SKU, how many were left of each product of which there were too few."""
        rows = (row for row in self.inbox.values() if isinstance(row, InboxRow))
        return next((row.shortages for row in rows if row.shortages), {})

    @property
    def refusal(self) -> Reason | None:
        outcomes = {row.outcome for row in self.inbox.values()}
        return next((reason for reason in Reason if reason in outcomes), None)

    @property
    def reason(self) -> Reason | None:
        """Why the order is cancelled, or is about to be."""
        return self.order.reason or (self.saga and self.saga.reason) or self.refusal


def read_records(some: Sequence[Order]) -> list[Records]:
    """Orders is read first: a saga's state can then lag behind its steps, but never lead."""
    ids = [order.id for order in some]
    sagas = _by_order(ids, (orders, Saga))
    acts = _by_order(ids, (orders, Intervention))
    refunds, disputes = _by_order(ids, (orders, Refund)), _by_order(ids, (orders, Dispute))
    holds = _by_order(ids, (inventory, Hold))
    inboxes = {name: _by_order(ids, inbox) for name, inbox in INBOXES.items()}
    paid = _by_order(ids, (payments.payments, payments.PaymentRow))
    letters = _by_order(ids, *((each.database, each.dead_letters) for each in SERVICES.values()))
    return [
        Records(
            order=order,
            saga=next(iter(sagas[order.id]), None),
            inbox={(name, row.step): row for name in inboxes for row in inboxes[name][order.id]},
            payment=next(iter(paid[order.id]), None),
            hold_expired=any(row.state is HoldState.EXPIRED for row in holds[order.id]),
            ever_parked=letters[order.id],
            interventions=sorted(acts[order.id], key=lambda row: row.at),
            refunds=sorted(refunds[order.id], key=lambda row: row.created_at),
            disputes=disputes[order.id],
            unread={name for name in SERVICES if f"{name} database" in parts_down()},
        )
        for order in some
    ]


def _by_order(ids: list[str], *tables: tuple[Database, Any]) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for database, table in tables:
        for row in read_rows(database, select(table).where(table.order_id.in_(ids))) or ():
            found[row.order_id].append(row)
    return found
