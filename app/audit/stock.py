"""Each product's counts, against each other and against the orders that took it."""

from collections import Counter
from collections.abc import Iterator

from sqlalchemy import Text, func, select, type_coerce

from app.audit.findings import Damage, Finding
from steps.inventory import shelf
from steps.inventory.models import Stock
from steps.orders.models import Line, Order, OrderStatus, Refund, orders


def stock_findings(against_orders: bool) -> Iterator[Finding]:
    """Orders are read before and after the stock, so that sales in between cannot mislead."""
    if not against_orders:
        yield from _miscounted(shelf.levels())
        return
    before, (returned, _) = _units(), _returned_units()
    levels = shelf.levels()
    (_, maybe_returned), after = _returned_units(), _units()
    yield from _miscounted(levels)
    for sku in sorted({*levels, *(sku for sku, _ in before)}):
        stock = levels.get(sku) or Stock(reserved=0, sold=0)
        confirmed = before[sku, OrderStatus.CONFIRMED] - maybe_returned[sku]
        if stock.sold < confirmed:
            text = f"confirmed orders have {confirmed} of {sku}, and inventory sold {stock.sold}"
            yield Finding(Damage.OVERSOLD, sku, text)
        ordered = sum(after[sku, status] for status in OrderStatus) - returned[sku]
        excess = stock.reserved + stock.sold - (ordered - before[sku, OrderStatus.CANCELLED])
        if excess > 0:
            text = f"{excess} of {sku} left the shelf, and no order accounts for it"
            yield Finding(Damage.STOCK_LEAKED, sku, text)


def _miscounted(levels: dict[str, Stock]) -> Iterator[Finding]:
    for sku, stock in sorted(levels.items()):
        counts = stock.available, stock.reserved, stock.sold
        if sum(counts) != stock.stocked or min(counts) < 0:
            text = "{} available, {} reserved and {} sold".format(*counts)
            yield Finding(Damage.MISCOUNTED, sku, f"{sku} has {text}, of {stock.stocked} stocked")


def _units() -> Counter[tuple[str, str]]:
    """By SKU and the order's status."""
    status = type_coerce(Order.status, Text)  # an unknown status is its order's own finding
    totals = select(Line.sku, status, func.sum(Line.quantity)).join_from(Line, Order)
    with orders.read() as session:
        rows = session.execute(totals.group_by(Line.sku, Order.status))
        return Counter({(sku, status): int(units) for sku, status, units in rows})


def _returned_units() -> tuple[Counter[str], Counter[str]]:
    """By SKU, how many units refunds have surely put back, and how many they may have."""
    surely, at_most = Counter[str](), Counter[str]()
    paid = select(Refund.restock, Refund.due_at).where(Refund.paid_at.is_not(None))
    with orders.read() as session:
        for restock, due_at in session.execute(paid.execution_options(yield_per=1000)):
            at_most.update(restock)
            surely.update({} if due_at else restock)
    return surely, at_most
