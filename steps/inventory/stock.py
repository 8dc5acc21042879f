"""Moving units between a product's counts."""

from functools import cache
from typing import Literal

from sqlalchemy import Integer, Update, bindparam, select, update
from sqlalchemy.orm import Session

from steps.database import changed
from steps.inventory.models import Stock
from steps.outcomes import Reason, Refused

Count = Literal["available", "reserved", "sold"]


def move(session: Session, quantities: dict[str, int], source: Count, target: Count) -> None:
    """Refuse if any product is short. The caller's rollback then takes back the other lines."""
    for sku, units in sorted(quantities.items()):  # unsorted, two checkouts could deadlock
        if not changed(session, _move_if_enough(source, target), product=sku, units=units):
            untaken = {each: wanted for each, wanted in quantities.items() if each >= sku}
            raise Refused(Reason.OUT_OF_STOCK, shortages=_shortages(session, untaken, source))


def _shortages(session: Session, quantities: dict[str, int], source: Count) -> dict[str, int]:
    """By SKU, how many there are of each product of which there are too few."""
    counts = select(Stock.sku, getattr(Stock, source)).where(Stock.sku.in_(quantities))
    return {sku: count for sku, count in session.execute(counts) if count < quantities[sku]}


@cache
def _move_if_enough(source: Count, target: Count) -> Update:
    giving, getting = getattr(Stock, source), getattr(Stock, target)
    units = bindparam("units", type_=Integer)
    counts = {source: giving - units, target: getting + units, "version": Stock.version + 1}
    return update(Stock).where(Stock.sku == bindparam("product"), giving >= units).values(counts)
