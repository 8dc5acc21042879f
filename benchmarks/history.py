"""A year of finished orders, made by copying the rows that real checkouts have left.

Every table is copied, so indexes have their true size, and the books still balance.
"""

from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import Column, Table

from app.migrate import DATABASES
from benchmarks.shop import Shop
from steps.clock import Moment
from steps.context import YEAR_S, Timing

# Spread evenly over the space of ids, so that new orders land all over each index.
PREFIX = "lpad(to_hex(copy * (4294967295 / %(copies)s)), 8, '0')"
AGE = f"make_interval(secs => (%(copies)s - copy + 1) * {YEAR_S}.0 / %(copies)s)"
UNIQUE = {"id", "order_id", "aggregateid", "payment_id", "email", "message_id"}
PURGED = {"outbox", "idempotency_keys"}
KEPT_HOURS = 24 * Timing().key_retention_days + 1  # the last hour is left for the purge


def multiply(shop: Shop, copies: int) -> None:
    """Add that many copies of each order. The shop must be idle."""

    def fill(name: str, tables: list[Table]) -> None:
        with shop.connect(name) as connection:
            for table in tables:
                if statement := _copying(table):
                    connection.execute(statement, {"copies": copies})
            connection.execute("VACUUM ANALYZE")

    with ThreadPoolExecutor() as threads:
        tables = [each.base.metadata.sorted_tables for each in DATABASES]
        list(threads.map(fill, [each.name for each in DATABASES], tables))
    with shop.connect("inventory") as connection:
        more = "UPDATE stock SET stocked = stocked + sold * %s, sold = sold + sold * %s"
        connection.execute(more, [copies, copies])
        connection.execute("CHECKPOINT")  # now, rather than during a timed run


def _copying(table: Table) -> str | None:
    columns = [each for each in table.columns if each is not table.autoincrement_column]
    if not UNIQUE & {each.name for each in columns}:
        return None
    names = ", ".join(f'"{each.name}"' for each in columns)
    return f"""
        INSERT INTO {table.name} ({names})
        SELECT {", ".join(map(_copied, columns))}
        FROM generate_series(1::bigint, %(copies)s) AS copy, {table.name}
        WHERE {f"{AGE} < interval '{KEPT_HOURS} hours'" if table.name in PURGED else "true"}
        ORDER BY copy
    """


def _copied(column: Column[object]) -> str:
    if column.name in UNIQUE:
        return f"{PREFIX} || substr({column.name}, 9)"
    if column.name == "reply":
        copied_id = f"to_jsonb({PREFIX} || substr(order_id, 9))"
        return f"jsonb_set(reply::jsonb, '{{id}}', {copied_id})::json"
    return f'"{column.name}" - {AGE}' if isinstance(column.type, Moment) else f'"{column.name}"'
