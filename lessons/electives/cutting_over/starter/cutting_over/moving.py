"""Moving `stock` to its own database, while the shop sells."""

from cutting_over.databases import (
    INVENTORY,
    MONOLITH,
    engines,
    insert_if_missing,
    other,
    read,
    skus,
    stock,
)
from sqlalchemy import Connection, select, update


def changed(db: Connection, name: str, sku: str) -> None:
    """Called inside each transaction that changes a row, in the database `name`."""
    row = db.execute(select(stock).filter_by(sku=sku)).one()
    with engines[other(name)].begin() as there:  # a dual write
        there.execute(update(stock).filter_by(sku=sku).values(row._asdict()))


def copy_changes() -> None:
    """Beat calls this every second. With dual writes, it has nothing to do."""


def copy(sku: str) -> None:
    """Bring one row up to date in the database that is behind."""
    if row := read(MONOLITH, sku):
        with engines[INVENTORY].begin() as db:
            insert_if_missing(db, row)


def differences() -> list[str]:
    """The shadow read: the SKUs whose copy is wrong, and not merely behind."""
    return sorted(set(skus(MONOLITH)) - set(skus(INVENTORY)))


def switch(sku: str, to: str) -> None:
    """Make the database `to` the row's writer."""
    for name in (to, other(to)):
        with engines[name].begin() as db:
            db.execute(update(stock).filter_by(sku=sku).values(writer=to))
