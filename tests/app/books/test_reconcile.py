"""Some databases go back to a backup, while the provider and the others keep what came after."""

import json
import re
from collections import Counter
from itertools import count

import pytest
import time_machine
from sqlalchemy import event, select, update

from app import reconcile
from app.stand_ins.models import LedgerRow, RefundRow, sandbox
from steps.clock import from_now
from steps.database import db
from steps.inventory import restock, shelf
from steps.inventory.models import Stock, inventory
from steps.orders.models import Intervention, orders
from steps.provider import Status
from tests.app.books import history
from tests.app.books.history import CHALLENGED, audited, paid, refund, work_until
from tests.backups import ALL, SETS, Backup
from tests.real.conftest import postgres
from tests.real.shop import databases_on

__all__ = ["postgres"]

TWO_DAYS_S = 2 * 24 * 3600  # the provider has forgotten every idempotency key by then


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(reconcile, "SETTLE_S", 0)


def run(store, *options):
    result = store.app.test_cli_runner().invoke(args=["reconcile", "--json", *options])
    assert result.stdout.startswith("{"), result.exception or result.output
    plan = json.loads(result.stdout)
    assert result.exit_code == (0 if plan["nothing_left"] else 1)
    return plan


def subjects(plan, having):
    return {item["subject"] for item in plan["items"] if item[having]}


def charges(store):
    with store.app.app_context(), sandbox.read() as session:
        captured = select(LedgerRow.order_id).filter_by(status=Status.CAPTURED)
        return Counter(session.scalars(captured))


def refunds_made(store):
    with store.app.app_context(), sandbox.read() as session:
        return set(session.scalars(select(RefundRow.id)))


def reopen(store):
    for job in ("orders.relay_outbox", "inventory.expire_holds", "orders.sweep"):
        store.run_job(job)


def approve(store, order):
    url = store.client.get(f"/api/orders/{order}").json["next_action"]["url"]
    store.client.post(url, data={"answer": "approve"})
    store.work()


def a_busy_day(store, folder):
    """A backup with orders in every state, and then more of everything."""
    old = {name: paid(store) for name in ("untouched", "refunded", "disputed", "staff", "asked")}
    old |= {name: paid(store, CHALLENGED) for name in ("passes", "gives up")}
    old["approved"] = store.buy()
    work_until(store, "capture_card")
    old["accepted"] = store.buy()
    history.ask_for_refund(store, old["asked"], 300, restock=True)
    store.lose_messages()
    backup = Backup(store.app, folder / "backup")

    approve(store, old["passes"])
    store.client.post(f"/api/orders/{old['gives up']}/cancel")
    with time_machine.travel(from_now(100)):
        store.run_job("orders.sweep")
    refund(store, old["refunded"], restock=True, key="the forgotten refund")
    history.dispute(store, old["disputed"])
    history.refund_in_the_dashboard(store, old["staff"], 100)
    new = {name: paid(store, key=name) for name in ("new", "retried", "new and refunded")}
    refund(store, new["new and refunded"], restock=True)
    new["declined"] = paid(store, "pm_card_visa_chargeDeclined")
    new["waiting"] = paid(store, CHALLENGED)
    new["authorized"] = store.buy()
    work_until(store, "capture_card")
    assert audited(store).findings == []
    return backup, old, new


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def either(request, open_store):
    on_postgresql = request.param == "postgresql"
    urls = databases_on(request.getfixturevalue("postgres")) if on_postgresql else {}
    return open_store(secret_key="s" * 32, **urls)


@pytest.mark.parametrize("restored", SETS, ids="+".join)
def test_after_a_restore_each_order_is_mended_or_named_and_nobody_pays_twice(
    either, tmp_path, restored
):
    store = either
    backup, old, new = a_busy_day(store, tmp_path)
    charged, refunded = charges(store), refunds_made(store)
    lost = {order for order in new.values() if order in charged and "orders" in restored}
    backup.restore(*restored)

    with time_machine.travel(from_now(TWO_DAYS_S)):
        plan = run(store)
        assert not plan["nothing_left"]
        assert run(store) == plan, "a plan changes nothing"
        applied = run(store, "--apply")
        assert (charges(store), refunds_made(store)) == (charged, refunded), "no money moved"
        assert subjects(applied, "mends") == subjects(plan, "mends")
        assert lost <= subjects(plan, "decision") & subjects(applied, "decision")
        assert not subjects(applied, "decision") & set(old.values())
        assert not subjects(run(store, "--apply"), "mends"), "a second run has nothing to mend"

        reopen(store)
        assert paid(store, key="retried") == new["retried"]
        again = refund(store, old["refunded"], restock=True, key="the forgotten refund")
        assert again.headers["Idempotent-Replayed"] == "true"
        assert max(charges(store).values()) == 1
        assert refunds_made(store) == refunded
        named = subjects(applied, "decision") | ({"MUG"} if lost else set())  # they have its units
        assert [each for each in audited(store).findings if each.subject not in named] == []
        assert store.outcome(old["gives up"]) not in ("pending", "confirmed")

        for order in set(charges(store)) - lost - {old["disputed"]}:
            assert store.outcome(order) == "confirmed"
            before = store.client.get(f"/api/orders/{order}").json["refunded_cents"]
            refund(store, order, 50)
            assert store.client.get(f"/api/orders/{order}").json["refunded_cents"] == before + 50

        for order in new.values():
            if store.client.get(f"/api/orders/{order}").status_code == 404:
                history.give_all_back(store, order)  # as its decision says
        assert run(store, "--apply")["nothing_left"]
        assert audited(store).findings == []


@pytest.mark.slow
@pytest.mark.parametrize("restored", [("orders",), ("inventory", "payments")], ids="+".join)
def test_a_run_that_is_killed_at_any_commit_is_finished_by_the_next(store, tmp_path, restored):
    backup, _, _ = a_busy_day(store, tmp_path)
    backup.restore(*restored)
    damaged = Backup(store.app, tmp_path / "damaged", [*ALL, "sandbox"])

    def books():
        with store.app.app_context():
            stock = shelf.levels()["MUG"]
        counts = stock.stocked, stock.available, stock.reserved, stock.sold
        return counts, charges(store), refunds_made(store), audited(store).findings

    run(store, "--apply")
    expected = books()
    with store.app.app_context():
        engines = list(db.engines.values())
    for fatal in count(1):
        damaged.restore()
        commits = count(1)

        def die(_connection, fatal=fatal, commits=commits):
            if next(commits) >= fatal:
                raise SystemExit(137)

        for engine in engines:
            event.listen(engine, "commit", die)
        killed = store.app.test_cli_runner().invoke(args="reconcile --apply").exit_code == 137
        for engine in engines:
            event.remove(engine, "commit", die)
        run(store, "--apply")
        assert books() == expected, f"killed before commit {fatal}"
        if not killed:
            break
    assert fatal > 10


def test_a_sound_shop_with_orders_in_flight_has_nothing_to_mend(store):
    history.one_order_of_each_kind(store)
    store.buy()

    plan = run(store, "--apply")

    assert (plan["nothing_left"], plan["items"]) == (True, [])


def test_a_step_that_finishes_between_the_two_looks_is_left_alone(store, monkeypatch):
    order = store.buy()
    (complete,) = work_until(store, "complete")
    monkeypatch.setattr(reconcile.time, "sleep", lambda _: store.handle(complete))

    assert run(store, "--apply")["items"] == []
    assert store.outcome(order) == "confirmed"


def test_a_sale_from_a_forgotten_delivery_waits_until_the_delivery_is_entered(store, tmp_path):
    with store.app.app_context():
        with inventory.begin() as session:
            session.execute(update(Stock).values(stocked=0, available=0))
        backup = Backup(store.app, tmp_path / "backup")
        restock.restock("MUG", 5)
    order = paid(store)
    backup.restore("inventory")

    (item,) = [each for each in run(store, "--apply")["items"] if each["subject"] == order]
    assert (item["mends"], "Enter the deliveries" in item["decision"]) == ([], True)
    with store.app.app_context():
        with orders.read() as session:
            assert not session.scalars(select(Intervention)).all(), "nothing was done"
        restock.restock("MUG", 5)

    assert run(store, "--apply")["nothing_left"]
    with store.app.app_context():
        assert shelf.levels()["MUG"].available == 4


def test_money_kept_for_a_cancelled_order_is_a_persons_decision(store):
    order = paid(store, "pm_card_captureFail")
    with store.app.app_context(), sandbox.begin() as session:
        session.execute(update(LedgerRow).values(status=Status.CAPTURED))

    plan = run(store, "--apply")

    assert subjects(plan, "decision") == {order}
    assert not refunds_made(store)


def test_the_page_shows_the_plan_and_the_history_shows_what_was_done(store, tmp_path):
    backup = Backup(store.app, tmp_path / "backup")
    order = paid(store)
    backup.restore("payments")

    def post(path, page, **form):
        token = re.search(r'name="csrf_token" value="([^"]+)"', store.client.get(page).text)[1]
        return store.client.post(path, data=form | {"csrf_token": token})

    assert "/ops/login" in post("/ops/reconcile", "/ops/login").location
    post("/ops/login", "/ops/login", token="the-ops-token")

    assert 'href="/ops/reconcile"' in store.client.get("/ops/books").text
    assert "Make these mends" in store.client.get("/ops/reconcile").text
    assert not audited(store).balanced
    assert "Nothing is left" in post("/ops/reconcile", "/ops/reconcile").text

    assert audited(store).balanced
    assert "link it to its payment" in store.client.get(f"/ops/orders/{order}").text
