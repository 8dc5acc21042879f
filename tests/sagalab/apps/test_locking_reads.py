"""FOR UPDATE and UPDATE lock the rows that they find, and nothing if they find none."""

from uuid import uuid4

import pytest
from sqlalchemy import column, select, table, text

pytestmark = pytest.mark.slow

OPEN = "INSERT INTO invoices (id, status) VALUES (:id, 'open')"


def row_for_update(connection, name, **where):
    rows = table(name, column("id"), *map(column, where.keys() - {"id"}))
    return connection.execute(select(rows).filter_by(**where).with_for_update()).first()


def test_a_lock_on_a_row_that_is_not_there_yet_stops_nobody(db, mended, check):
    numbers = iter(range(1, 100_000))

    def open_an_invoice():
        with db.engine.begin() as connection:
            if mended:
                assert row_for_update(connection, "accounts", id=1).id == 1
            if not row_for_update(connection, "invoices", status="open"):
                insert = text("INSERT INTO invoices (id, status) VALUES (:id, 'open')")
                connection.execute(insert, {"id": next(numbers)})

    def then():
        assert db.one("SELECT count(*) FROM invoices") <= 1, "two invoices"

    check("two invoices", when=[open_an_invoice, open_an_invoice], then=then)


def test_a_row_that_stopped_matching_during_the_wait_leaves_no_lock(sagalab, celery, sqlite):
    sqlite.run("INSERT INTO invoices (id, status) VALUES (1, 'open')")
    numbers = iter(range(2, 100_000))

    def pay():
        with sqlite.engine.begin() as connection:
            connection.execute(text("UPDATE invoices SET status = 'paid' WHERE id = 1"))

    def open_an_invoice():
        with sqlite.engine.begin() as connection:
            if not row_for_update(connection, "invoices", status="open"):
                insert = text("INSERT INTO invoices (id, status) VALUES (:id, 'open')")
                connection.execute(insert, {"id": next(numbers)})

    def then():
        assert sqlite.one("SELECT count(*) FROM invoices WHERE status = 'open'") <= 1, "two"

    name = "next-request@pay.commit.1/next-request@open_an_invoice.statement.1"
    with pytest.raises(AssertionError, match="waits for a lock"):
        type(sagalab)("test", replay=f"test/{name}").explore(
            celery, [pay, open_an_invoice, open_an_invoice], then
        )


@pytest.mark.parametrize("returning", ["", " RETURNING id"])
def test_an_update_that_finds_no_row_stops_nobody(db, returning, mended, check):
    def open_an_invoice():
        with db.engine.begin() as connection:
            if mended:
                connection.execute(text("UPDATE accounts SET balance = balance WHERE id = 1"))
            found = connection.execute(text(f"UPDATE invoices SET status = 'open'{returning}"))
            if not (found.all() if returning else found.rowcount):
                connection.execute(text(OPEN), {"id": uuid4().int % 10**9})

    def then():
        assert db.one("SELECT count(*) FROM invoices") == 1, "opened twice"

    check("opened twice", when=[open_an_invoice] * 2, then=then, only="next-request")
