"""Moving `stock` to its own database, while the shop sells."""

from cutting_over.databases import (
    INVENTORY,
    MONOLITH,
    changes,
    engines,
    insert_if_missing,
    other,
    read,
    skus,
    stock,
)
from sqlalchemy import Connection, delete, insert, select, update


def changed(db: Connection, name: str, sku: str) -> None:
    """Called inside each transaction that changes a row, in the database `name`."""
    db.execute(insert(changes).values(sku=sku))  # an outbox: it commits with the change


def copy_changes() -> None:
    """Beat calls this every second."""
    for engine in engines.values():
        with engine.connect() as db:
            waiting = db.execute(select(changes).limit(1000)).all()
        for sku in sorted({change.sku for change in waiting}):
            copy(sku)
        if waiting:
            with engine.begin() as db:  # only those that were read: others may have come since
                db.execute(delete(changes).where(changes.c.id.in_([each.id for each in waiting])))


def copy(sku: str) -> None:
    """Bring one row up to date in the database that is behind."""
    rows = {name: row for name in engines if (row := read(name, sku))}
    ahead = max(rows, key=lambda name: rows[name].version)
    newest = rows[ahead]
    with engines[other(ahead)].begin() as db:
        insert_if_missing(db, newest)
        older = update(stock).where(stock.c.sku == sku, stock.c.version < newest.version)
        db.execute(older.values(newest._asdict()))  # a slow copy must not undo a newer change


def differences() -> list[str]:
    """The shadow read: the SKUs whose copy is wrong, and not merely behind."""
    pairs = {sku: (read(MONOLITH, sku), read(INVENTORY, sku)) for sku in skus(MONOLITH)}
    return [
        sku
        for sku, (old, new) in pairs.items()
        if not (old and new) or (old.version == new.version and old != new)
    ]


def switch(sku: str, to: str) -> None:
    """Make the database `to` the row's writer."""
    with engines[other(to)].begin() as db:  # the old writer gives up first, as one more change
        mine = update(stock).filter_by(sku=sku, writer=other(to))
        db.execute(mine.values(writer=to, version=stock.c.version + 1))
        changed(db, other(to), sku)
    copy(sku)
