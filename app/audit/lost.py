"""An order that the orders database does not have, though the provider or a service knows it."""

from collections.abc import Iterator, Sequence
from typing import Any

from app.audit.cases import Case, database_of
from app.audit.findings import Damage, Finding
from steps.inventory.models import HoldState
from steps.money import dollars
from steps.orders.models import Intervention


def lost_order(case: Case, tables: Sequence[type[Any]]) -> Iterator[Finding]:
    """Once it has no money and no stock, `reconcile` writes it off, and that is the end of it."""
    unknown = f"order {case.id[:8]}, which is unknown"
    cents, hold = case.kept_cents + case.held_cents, case.hold
    if cents:
        damage = Damage.PAID_FOR_NOTHING if case.kept_cents else Damage.MONEY_HELD
        yield Finding(damage, case.id, f"a card gave {dollars(cents)} for {unknown}")
    elif hold and hold.state in (HoldState.HELD, HoldState.COMMITTED):
        yield Finding(Damage.STOCK_LEAKED, case.id, f"stock is {hold.state} for {unknown}")
    elif (table := next(filter(case.all, tables), None)) and not case.all(Intervention):
        text = f"{database_of(table).name} has records of {unknown}"
        yield Finding(Damage.INCONSISTENT, case.id, text)
