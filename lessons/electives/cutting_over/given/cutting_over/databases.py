"""The monolith's database, and the new one for inventory. Both have `stock` during the move."""

from typing import Any

from sqlalchemy import Column, Connection, Engine, Integer, MetaData, Row, Table, Text, select
from sqlalchemy.dialects import postgresql, sqlite

MONOLITH, INVENTORY = "monolith", "inventory"

engines: dict[str, Engine] = {}  # by those two names
both = MetaData()

stock = Table(
    "stock",
    both,
    Column("sku", Text, primary_key=True),
    Column("available", Integer, nullable=False),
    Column("version", Integer, nullable=False, default=1),  # grows with every change
    Column("writer", Text, nullable=False, default=MONOLITH),  # the database that may change it
)
changes = Table(
    "stock_changes",
    both,
    Column("id", Integer, primary_key=True),
    Column("sku", Text, nullable=False),
    sqlite_autoincrement=True,  # an id is never used twice, as on PostgreSQL
)


def other(name: str) -> str:
    return INVENTORY if name == MONOLITH else MONOLITH


def read(name: str, sku: str) -> Row[Any] | None:
    """The row as that database has it now."""
    with engines[name].connect() as db:
        return db.execute(select(stock).filter_by(sku=sku)).first()


def skus(name: str) -> list[str]:
    with engines[name].connect() as db:
        return list(db.scalars(select(stock.c.sku).order_by(stock.c.sku)))


def insert_if_missing(db: Connection, row: Row[Any]) -> None:
    insert = sqlite.insert(stock) if db.dialect.name == "sqlite" else postgresql.insert(stock)
    db.execute(insert.values(row._asdict()).on_conflict_do_nothing())
