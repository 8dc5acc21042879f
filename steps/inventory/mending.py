"""Two moves that only reconciliation makes, after a database has been restored."""

from collections import Counter

from sqlalchemy import update

from steps.database import changed, insert_new
from steps.inventory import stock
from steps.inventory.models import Hold, HoldState, InboxRow, Stock, inventory
from steps.outcomes import DONE, Undone
from steps.snapshot import OrderSnapshot


def sell_again(order: OrderSnapshot) -> None:
    """Hold and commit in one transaction, whichever of the two inventory has forgotten.

    Raises Refused if too few units are available, and Undone if the order has been released.
    """
    with inventory.begin() as session:
        for step in ("hold", "commit"):  # these rows are the lock that a release takes too
            insert_new(session, InboxRow, order_id=order.id, step=step)
            row = update(InboxRow).filter_by(order_id=order.id, step=step, undone_at=None)
            if not changed(session, row.values(outcome=DONE)):
                raise Undone(step)
        facts = {"quantities": order.quantities, "state": HoldState.EXPIRED}
        insert_new(session, Hold, order_id=order.id, **facts)
        held = session.get_one(Hold, order.id, with_for_update=True)
        if held.state is not HoldState.COMMITTED:
            reserved = held.state is HoldState.HELD
            stock.move(session, held.quantities, "reserved" if reserved else "available", "sold")
            held.state, held.expires_at = HoldState.COMMITTED, None


def write_off(order: OrderSnapshot) -> None:
    """Take a lost order's units out of the counts. They may have left, so none goes on sale."""
    with inventory.begin() as session:
        held = session.get(Hold, order.id, with_for_update=True)
        if not held or held.state not in (HoldState.HELD, HoldState.COMMITTED):
            return
        count = Stock.reserved if held.state is HoldState.HELD else Stock.sold
        gone = Counter(held.quantities)
        for returned in (held.returned or {}).values():
            gone -= Counter(returned)
        for sku, units in sorted(gone.items()):
            less = {count: count - units, Stock.stocked: Stock.stocked - units}
            row = update(Stock).filter_by(sku=sku)
            session.execute(row.values(less).values(version=Stock.version + 1))
        held.state, held.expires_at = HoldState.RELEASED, None
