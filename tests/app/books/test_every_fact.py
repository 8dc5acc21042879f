"""Each column and each row of a sound shop is changed in turn, and the audit names the order."""

import json
import random
import sqlite3
from contextlib import closing
from fnmatch import fnmatch

import pytest
from sqlalchemy import JSON, Boolean, Enum, Integer

from app.migrate import DATABASES
from steps.clock import Moment
from tests.app.books.history import audited, one_order_of_each_kind

pytestmark = pytest.mark.slow

# These say nothing of money, stock or an order's state, or have no counterpart to be compared with.
# A new table or column fails this test until the audit checks it, or it is listed here.
OTHER_TABLES = {
    *("products", "delivery_keys"),  # only an operator says what these should be
    *("outbox", "statements_due", "interventions"),
    *(f"{each.name}_{table}" for each in DATABASES for table in ("dead_letters", "deaths")),
}
OTHER_COLUMNS = {
    "orders": {"payment_method", "site", "mailed_at"},
    "order_lines": {"name"},
    "sagas": {"resends"},
    "refunds": {"fingerprint", "failure", "mailed_at", "due_at", "resends"},
    "idempotency_keys": {"fingerprint"},
    "stock": {"version"},
    "inventory_inbox": {"shortages"},
    "payments": {"account", "action_url", "decline_code", "authorized_at"},
}
# A value that could as well be true, since nothing else knows it and nothing will act on it.
CANNOT_BE_TOLD = [
    "sent back *paid_at*",  # a refund can fail before it has paid, or after
    "refund failed *paid_at*",
    "refund failed *restock*",  # it puts nothing back
    "refunded *returned* (None,)",  # as in a return that an earlier release made
    "*refundable* (None,)",  # the provider is then asked again
    "* refund *payments_inbox*",  # a refund is looked for at the provider before it is made
    # How far a cancelled order had got. All of it has been undone.
    *(
        f"{cancelled} {change}"
        for cancelled in ("declined", "capture refused")
        for change in (
            *("*approved_at*", "*holds*('expired',)", "*payment_id* (None,)"),
            *("commit:*outcome* (None,)", "authorize:*outcome* (None,)", "capture:*"),
        )
    ),
]
TABLES = [
    (database, table)
    for database in DATABASES
    for table in database.base.metadata.sorted_tables
    if database.name != "sandbox" and table.name not in OTHER_TABLES
]


def other_values(column, value, chance):
    """For a time, only whether it is set is a fact that something else can confirm."""
    kind = getattr(column.type, "impl", column.type)
    if isinstance(column.type, Moment):
        return [None if value else "2020-01-01 00:00:00.000000"] * column.nullable
    if isinstance(kind, Enum):
        others = [*(each for each in kind.enums if each != value), "no such value"]
    elif isinstance(kind, Boolean):
        others = [not value]
    elif isinstance(kind, Integer):
        others = [(value or 0) + chance.choice([-1, 1]) * chance.randint(1, 99)]
    elif isinstance(kind, JSON):
        others = [json.dumps({"MUG": chance.randint(2, 9)}), "7", "{not JSON"]
    else:
        others = [f"{chance.getrandbits(128):032x}"]
    return others + [None] * (column.nullable and value not in (None, "null"))


def changes(table, row, chance):
    yield f"DELETE FROM {table.name}", ()
    for column in table.columns:
        if column.name not in OTHER_COLUMNS.get(table.name, ()):
            for value in other_values(column, row[column.name], chance):
                yield f'UPDATE {table.name} SET "{column.name}" = ?', (value,)


@pytest.mark.parametrize(("database", "table"), TABLES, ids=[table.name for _, table in TABLES])
def test_the_audit_names_the_order_or_product_of_a_changed_row(store, database, table):
    kinds = {order: kind for kind, order in one_order_of_each_kind(store).items()}
    assert audited(store).balanced, audited(store).findings
    with store.app.app_context():
        file = database.engine.url.database
    chance, missed = random.Random(table.name), []

    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        rows = db.execute(f"SELECT rowid AS place, * FROM {table.name}").fetchall()
        assert rows
        for row in map(dict, rows):
            subject = row.get("order_id") or row.get("id") or row["sku"]
            place, values = row.pop("place"), list(row.values())
            for statement, new in changes(table, row, chance):
                db.execute(f"{statement} WHERE rowid = ?", [*new, place])
                if subject not in {each.subject for each in audited(store).findings}:
                    missed.append(f"{kinds.get(subject)} {row.get('step', '')}: {statement} {new}")
                names, marks = ", ".join(f'"{name}"' for name in row), ", ?" * len(row)
                put_back = f"REPLACE INTO {table.name} (rowid, {names}) VALUES (?{marks})"
                db.execute(put_back, [place, *values])

    missed = [each for each in missed if not any(fnmatch(each, known) for known in CANNOT_BE_TOLD)]
    assert not missed, "\n".join(missed)
