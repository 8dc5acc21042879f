"""Two empty databases for the cut-over, and what must be true of them afterwards."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from sqlalchemy import ForeignKeyConstraint, MetaData, create_engine, event, func, insert, select

databases, moving, runbook, seam, shop, tables = (
    import_module(f"cutting_over.{name}")
    for name in ("databases", "moving", "runbook", "seam", "shop", "tables")
)
MONOLITH, INVENTORY = databases.MONOLITH, databases.INVENTORY


@contextmanager
def opened(monolith_url: str, inventory_url: str, **on_the_shelf: int) -> Iterator[None]:
    """The monolith has the products. Inventory's database has only empty tables."""
    engines = databases.engines
    engines |= {MONOLITH: create_engine(monolith_url), INVENTORY: create_engine(inventory_url)}
    if monolith_url.startswith("sqlite"):
        event.listen(engines[MONOLITH], "connect", lambda c, _: c.execute("PRAGMA foreign_keys=ON"))
    monolith = MetaData()
    for table in (*databases.both.sorted_tables, *tables.staying.sorted_tables):
        table.to_metadata(monolith)
    refers = ForeignKeyConstraint(["sku"], [str(seam.ORDERS_REFER_TO)])
    monolith.tables["orders"].append_constraint(refers)
    try:
        monolith.create_all(engines[MONOLITH])
        databases.both.create_all(engines[INVENTORY])
        with engines[MONOLITH].begin() as db:
            for sku, units in on_the_shelf.items():
                db.execute(insert(tables.products).values(sku=sku, price_cents=1800))
                db.execute(insert(databases.stock).values(sku=sku, available=units))
        yield
    finally:
        for engine in engines.values():
            engine.dispose()


def sold(sku: str) -> int:
    with databases.engines[MONOLITH].connect() as db:
        return int(db.scalar(select(func.count()).where(tables.orders.c.sku == sku)))


def assert_no_sale_is_lost(sku: str, stocked: int, unanswered: int = 0) -> None:
    """A sale that failed between its two transactions may have taken a unit for no order."""
    rows = {name: row for name in databases.engines if (row := databases.read(name, sku))}
    writers = [name for name, row in rows.items() if row.writer == name]
    assert len(writers) == 1, f"{sku} has {len(writers)} writers"
    left, due = rows[writers[0]].available, stocked - sold(sku)
    counts = f"{stocked} stocked and {sold(sku)} sold, but the {writers[0]} has {left} available"
    assert left <= due, f"a sale is lost: {counts}"
    assert left >= due - unanswered, f"a unit is lost: {counts}"
    for name, row in rows.items():
        assert row.available == left, f"the {name} still has {row.available} available, not {left}"


def touches() -> dict[str, set[str]]:
    """Runs each of the shop's functions, and notes the tables in its SQL."""
    found: dict[str, set[str]] = defaultdict(set)
    calls = {
        "sell": lambda: shop.sell("MUG"),
        "deliver": lambda: shop.deliver("MUG", 1),
        "set_price": lambda: shop.set_price("MUG", 1900),
        "refund": lambda: shop.refund(1),
        "catalogue": seam.catalogue,
    }
    running = ""

    def note(_connection: Any, _cursor: Any, statement: str, *_: Any) -> None:
        found[running].update(re.findall(r"\b(products|orders|payments|stock)\b", statement))

    for engine in databases.engines.values():
        event.listen(engine, "before_cursor_execute", note)
    for running in calls:
        calls[running]()
    return found
