"""The shop's databases go back to a backup, and the provider keeps its own history."""

from functools import partial

import pytest
import time_machine
from sqlalchemy import delete

from app.audit import audit
from app.stand_ins.models import KeyRow, sandbox
from steps.clock import from_now
from steps.provider import Status
from tests.backups import ALL, Backup

DAY_S = 24 * 3600


@pytest.fixture(params=["sandbox", "stripe"])
def store(request, open_store):
    """localstripe ignores idempotency keys, and so has always forgotten them."""
    if request.param == "sandbox":
        return open_store()
    import requests

    url = request.getfixturevalue("localstripe_url")
    requests.delete(f"{url}/_config/data", timeout=60).raise_for_status()
    return open_store(stripe_key="sk_test_local", stripe_url=url, provider_timeout_s=50)


@pytest.fixture
def back_up(store, tmp_path):
    """`restore = back_up()`. A restore also makes the sandbox forget every key."""

    def restore(backup, *names, forget=True):
        backup.restore(*names)
        if forget:
            with store.app.app_context(), sandbox.begin() as session:
                session.execute(delete(KeyRow))

    return lambda: partial(restore, Backup(store.app, tmp_path / "backup"))


def after(seconds, store, *jobs):
    with time_machine.travel(from_now(seconds)):
        for job in jobs or ("orders.relay_outbox", "orders.sweep"):
            store.run_job(job)


def money(store):
    """Of each payment that took or holds any: the cents taken, and the cents given back."""
    with store.app.app_context():
        ledger = store.app.extensions["provider"].ledger()
        moved = (each for each in ledger if each.status in (Status.AUTHORIZED, Status.CAPTURED))
        return [(each.amount_cents, each.refunded_cents) for each in moved]


def findings(store):
    with store.app.app_context():
        return audit().findings


def refund(store, order, key="one"):
    headers = {"Authorization": "Bearer the-ops-token", "Idempotency-Key": key}
    path = f"/api/ops/orders/{order}/refunds"
    return store.client.post(path, json={"amount_cents": 500}, headers=headers).status_code


def refunds(store, order):
    headers = {"Authorization": "Bearer the-ops-token"}
    listed = store.client.get(f"/api/ops/orders/{order}/refunds", headers=headers).json["refunds"]
    return [(each["state"], each["origin"]) for each in listed]


def test_orders_that_waited_in_the_backup_are_not_charged_again(store, back_up):
    orders = [store.buy() for _ in range(3)]
    restore = back_up()
    store.work()

    restore()
    after(61, store)

    assert money(store) == [(1800, 0)] * 3
    assert [store.outcome(each) for each in orders] == ["confirmed"] * 3
    assert findings(store) == []


def test_nor_is_one_that_waited_in_the_outbox(store, back_up, monkeypatch):
    monkeypatch.setattr(store.app.extensions["settings"], "publish_after_commit", False)
    order = store.buy()
    restore = back_up()
    after(0, store)

    restore()
    after(0, store)

    assert (store.outcome(order), money(store)) == ("confirmed", [(1800, 0)])


@pytest.mark.parametrize(("store", "late_s"), [("sandbox", 0), ("stripe", 120)], indirect=["store"])
def test_nor_is_one_whose_first_message_outlived_the_restore(store, back_up, late_s):
    """For a minute the key covers it, and no provider forgets a key so soon."""
    order = store.buy()
    restore, [first] = back_up(), store.lose_messages()
    store.handle(first)
    store.work()

    restore(forget=False)
    with time_machine.travel(from_now(late_s)):
        store.handle(first)
        store.work()

    assert (store.outcome(order), money(store)) == ("confirmed", [(1800, 0)])


def test_one_that_is_overdue_by_then_gets_its_money_back_once(store, back_up):
    order = store.buy()
    restore = back_up()
    store.work()

    for _ in range(2):
        restore()
        after(2 * DAY_S, store)
        assert (store.outcome(order), money(store)) == ("timed_out", [(1800, 1800)])


def test_one_that_was_paid_back_since_is_not_confirmed(store, back_up):
    order = store.buy()
    restore = back_up()
    store.work()
    restore()
    store.client.post(f"/api/orders/{order}/cancel")
    store.work()

    restore()
    after(61, store)

    assert (store.outcome(order), money(store)) == ("not_paid_in_full", [(1800, 1800)])


def test_a_refund_that_waited_in_the_backup_is_not_paid_again(store, back_up):
    order = store.buy()
    store.work()
    refund(store, order)
    restore = back_up()
    store.work()

    restore()
    after(2 * DAY_S, store)

    assert (money(store), refunds(store, order)) == ([(1800, 500)], [("succeeded", "shop")])


def test_a_payment_that_only_payments_has_forgotten_is_found_and_refunded(store, back_up):
    restore = back_up()
    order = store.buy()
    store.work()

    restore("payments")
    with time_machine.travel(from_now(30 * DAY_S)):
        refund(store, order)
        store.work()

    assert (money(store), refunds(store, order)) == ([(1800, 500)], [("succeeded", "shop")])


@pytest.mark.parametrize("names", [ALL, ("orders",)], ids=["all", "orders"])
@pytest.mark.parametrize("reviewed", [True, False])
def test_a_forgotten_refund_that_is_entered_again_is_not_paid_again(
    store, back_up, names, reviewed
):
    order = store.buy()
    store.work()
    restore = back_up()
    refund(store, order)
    store.work()

    restore(*names)
    if reviewed:
        after(0, store, "payments.review_account")
        assert refunds(store, order) == [("succeeded", "shop")]
    assert refund(store, order) == 202
    store.work()

    assert (money(store), refunds(store, order)) == ([(1800, 500)], [("succeeded", "shop")])
    assert findings(store) == []


def test_nor_is_it_under_a_new_key_until_the_operator_has_seen_it(store, back_up):
    order = store.buy()
    store.work()
    restore = back_up()
    refund(store, order)
    store.work()

    restore()
    refund(store, order, "two")
    store.work()
    assert money(store) == [(1800, 500)]
    assert sorted(refunds(store, order)) == [("failed", "shop"), ("succeeded", "shop")]

    refund(store, order, "three")
    store.work()
    assert money(store) == [(1800, 1000)]
