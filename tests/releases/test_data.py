"""Each release's databases, queued messages and dead letters, under today's code."""

import subprocess

import pytest
import time_machine

from app.migrate import migrate
from app.settings import Settings
from steps.context import provider
from tasks import dead_letters
from tests.releases.saved import RELEASES, unpack
from tests.releases.upgraded import upgraded
from workshop.needs import missing, program
from workshop.servers import NotInstalled, Postgres

PARKED = {"step parked": "payments.capture_card", "mail parked": "orders.send_confirmation"}
NOT_YET_APPROVED = {
    *(f"before {step}" for step in ("hold_stock", "authorize_card", "commit_stock", "approve")),
    *("before step_refused", "taken by a worker that died", "only in the outbox"),
    *("waiting for the bank", "challenge passed", "challenge failed"),
}


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def sqlite(tmp_path, release):
    with upgraded(unpack("sqlite", tmp_path, release)) as shop:
        yield shop


@pytest.fixture
def postgresql(tmp_path, release):
    psql = program("psql", Postgres.HOW_TO_GET_IT)
    try:
        server = Postgres(fsync="off")
    except NotInstalled as why:
        missing(str(why))
    with server:
        urls = {}
        for dump in unpack("postgresql", tmp_path, release).glob("*.sql"):
            url = urls[f"{dump.stem}_db_url"] = server.create_database(dump.stem)
            options = "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", f"--file={dump}"
            subprocess.run([psql, *options, url], check=True)
        with upgraded(tmp_path, **urls) as shop:
            yield shop


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def either(request, release):
    return request.getfixturevalue(request.param)


def confirmed(outcomes):
    return {name for name, outcome in outcomes.items() if outcome == "confirmed"}


def fields_of(old, new):
    """The new reply, without the fields that have been added to it."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: fields_of(old[name], new[name]) for name in old}
    return new


def test_the_migrations_keep_every_row_and_every_reply(either):
    before = {table: either.rows(*table) for table in either.tables()}

    migrate()

    for (engine, table), rows in before.items():
        if not table.name.endswith("_version"):  # Alembic's own table, which has to change
            assert rows <= either.rows(engine, table), table.name
    for key, order in either.orders.items():
        with time_machine.travel(either.saved["time"]):  # while its challenge is still open
            assert fields_of(order["reply"], either.read(key)) == order["reply"], key
        headers = {"Idempotency-Key": key}
        again = either.client.post("/api/orders", json=order["request"], headers=headers)
        assert (again.json["id"], again.headers["Idempotent-Replayed"]) == (order["id"], "true")
        assert either.client.get(f"/orders/{order['id']}").status_code == 200, key


def test_the_queued_messages_and_dead_letters_finish_every_order_with_no_sweep(either):
    expected = {name: order["ends"] for name, order in either.orders.items()}
    expected |= {name: "confirmed" for name in expected if expected[name] == "waits"}
    migrate()
    either.restore_the_queues()

    with either.working(seconds_later=120):
        either.celery.send_task("orders.relay_outbox")
        either.answer_the_bank()
        either.wait_for(lambda: either.pending() == {"step parked"}, "the queued messages")
        for name, task in PARKED.items():
            assert dead_letters.replay(either.orders[name]["id"], task)
        either.wait_for(lambda: not either.pending(), "the dead letters")

        assert either.outcomes() == expected
        either.wait_for(lambda: either.mailed() == confirmed(expected), "every mail")
        either.wait_for(either.money_has_gone_back, "the refunds and disputes")
        either.assert_books_balance()


@pytest.mark.slow
def test_a_day_later_with_the_queues_lost_the_sweep_finishes_every_order(sqlite):
    expected = {name: order["ends"] for name, order in sqlite.orders.items()}
    expected |= dict.fromkeys(NOT_YET_APPROVED & set(expected), "timed_out")
    migrate()

    with sqlite.working(seconds_later=24 * 3600):
        sqlite.celery.send_task("orders.sweep")
        sqlite.wait_for(lambda: not sqlite.pending(), "the sweep")

        assert sqlite.outcomes() == expected
        mailed = confirmed(expected) - {"mail parked"}
        sqlite.wait_for(lambda: sqlite.mailed() == mailed, "every mail that is not parked")
        sqlite.wait_for(sqlite.money_has_gone_back, "the refunds and disputes")
        sqlite.assert_books_balance()


def test_an_order_that_was_paid_after_its_backup_is_not_charged_again_days_later(either):
    """The backup has the order only in the outbox, and the provider has forgotten its key."""
    order = either.orders["only in the outbox"]
    migrate()
    with time_machine.travel(either.saved["time"] + 5):
        paid = provider.create(order["id"], order["reply"]["total_cents"], f"payment-{order['id']}")
        provider.capture(provider.confirm(paid.id, "pm_card_visa").id)

    with either.working(seconds_later=3 * 24 * 3600):
        either.celery.send_task("orders.relay_outbox")
        either.wait_for(lambda: "only in the outbox" not in either.pending(), "the outbox row")

    assert [each.id for each in provider.ledger() if each.order_id == order["id"]] == [paid.id]
    assert either.outcomes()["only in the outbox"] == "confirmed"


def test_every_route_and_setting_is_still_there(sqlite):
    rules = sqlite.app.url_map.iter_rules()
    routes = {(rule.rule, method) for rule in rules for method in rule.methods}

    assert set(map(tuple, sqlite.saved["routes"])) <= routes
    assert set(sqlite.saved["settings"]) <= set(Settings.model_fields)
