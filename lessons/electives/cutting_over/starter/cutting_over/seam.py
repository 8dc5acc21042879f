"""What crosses the line between `stock` and the tables that stay."""

from cutting_over.databases import MONOLITH, engines, stock
from cutting_over.tables import products
from sqlalchemy import select

# Of sell, deliver, set_price, refund and catalogue: those that touch both sides of the line.
CUT = {"sell"}

# The foreign key that keeps an order from naming a product that does not exist.
ORDERS_REFER_TO = stock.c.sku


def catalogue() -> dict[str, tuple[int, int]]:
    """Each product's price, and how many are available."""
    joined = select(products, stock.c.available).join(stock, stock.c.sku == products.c.sku)
    with engines[MONOLITH].connect() as db:
        return {row.sku: (row.price_cents, row.available) for row in db.execute(joined)}
