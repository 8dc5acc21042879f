"""The shop of lesson 1, cut down to its transactions. A change goes to the row's writer."""

from collections.abc import Iterator
from contextlib import contextmanager

from cutting_over import moving
from cutting_over.databases import INVENTORY, MONOLITH, engines, stock
from cutting_over.tables import orders, payments, products
from sqlalchemy import Connection, insert, select, update

TRIES = 5


class Refused(Exception):
    """The customer is turned away."""


def sell(sku: str) -> None:
    with engines[MONOLITH].connect() as db:
        if not (cents := db.scalar(select(products.c.price_cents).filter_by(sku=sku))):
            raise Refused(f"there is no {sku}")
    with _changing(sku, -1) as (name, db):
        if name == MONOLITH:  # one transaction, as in lesson 1
            return _save_order(db, sku, cents)
    with engines[MONOLITH].begin() as db:  # two transactions, as in lesson 2
        _save_order(db, sku, cents)


def deliver(sku: str, units: int) -> None:
    with _changing(sku, units):
        pass


def set_price(sku: str, cents: int) -> None:
    with engines[MONOLITH].begin() as db:
        db.execute(update(products).filter_by(sku=sku).values(price_cents=cents))


def refund(order_id: int) -> None:
    with engines[MONOLITH].begin() as db:
        db.execute(update(orders).filter_by(id=order_id).values(status="refunded"))
        db.execute(update(payments).filter_by(order_id=order_id).values(cents=0))


def _save_order(db: Connection, sku: str, cents: int) -> None:
    order_id = db.scalar(insert(orders).values(sku=sku).returning(orders.c.id))
    db.execute(insert(payments).values(order_id=order_id, cents=cents))


@contextmanager
def _changing(sku: str, units: int) -> Iterator[tuple[str, Connection]]:
    """Change the count in the database whose row names itself as the writer."""
    for _ in range(TRIES):
        for name in (INVENTORY, MONOLITH):
            with engines[name].begin() as db:
                mine = select(stock).filter_by(sku=sku, writer=name).with_for_update()
                if not (row := db.execute(mine).first()):
                    continue
                if row.available + units < 0:
                    raise Refused(f"{sku} is sold out")
                count = {"available": row.available + units, "version": row.version + 1}
                db.execute(update(stock).filter_by(sku=sku).values(count))
                moving.changed(db, name, sku)
                yield name, db
                return
        moving.copy(sku)  # neither is the writer, so the row is on its way between them
    raise Refused(f"neither database is the writer of {sku}")
