"""What crosses the line between `stock` and the tables that stay."""

from cutting_over.databases import INVENTORY, MONOLITH, engines, stock
from cutting_over.tables import products
from sqlalchemy import select

# Of sell, deliver, set_price, refund and catalogue: those that touch both sides of the line.
CUT = {"sell", "catalogue"}

# The foreign key that keeps an order from naming a product that does not exist.
ORDERS_REFER_TO = products.c.sku


def catalogue() -> dict[str, tuple[int, int]]:
    """Each product's price, and how many are available."""
    with engines[INVENTORY].connect() as db:
        available = {row.sku: row.available for row in db.execute(select(stock))}
    with engines[MONOLITH].connect() as db:
        rows = db.execute(select(products))
        return {row.sku: (row.price_cents, available.get(row.sku, 0)) for row in rows}
