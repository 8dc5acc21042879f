"""The shop refuses an order that it could not finish in time, and only such an order."""

import pytest
import time_machine
from sqlalchemy import func, insert, select

from app.limits import admission
from app.messaging.celery_app import make_celery
from steps.clock import from_now
from steps.orders.models import IdempotencyKey, Order, OutboxRow, Saga, orders
from steps.payments.models import PaymentRow, payments
from tests.parts import nobody_elses_settings, open_store

__all__ = ["nobody_elses_settings", "open_store"]

ORDER = {"email": "ada@example.com", "items": [{"sku": "MUG", "quantity": 1}]}
SHORT = {"resend_after_s": 2, "hold_s": 4, "min_backlog": 2}  # an outage may hold 3 x 4 orders


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(admission, "LOOK_EVERY_S", -1)
    monkeypatch.setattr(admission, "BURST", 3)
    with time_machine.travel(1_800_000_000, tick=False) as clock:
        yield clock


def post(store, key):
    body = ORDER | {"payment_method": "pm_card_visa"}
    return store.client.post("/api/orders", json=body, headers={"Idempotency-Key": str(key)})


def accepted(store, prefix, count=15):
    return sum(post(store, f"{prefix}{number}").status_code == 202 for number in range(count))


def rows(store):
    with store.app.app_context(), orders.read() as session:
        tables = Order, IdempotencyKey, OutboxRow
        return [session.scalar(select(func.count()).select_from(table)) for table in tables]


@pytest.fixture
def overloaded(open_store):
    store = open_store(**SHORT)
    store.buy()
    store.work()
    assert accepted(store, "burst", 5) == 3
    return store


def test_a_refusal_says_when_to_try_again_and_stores_nothing(overloaded):
    before = rows(overloaded)

    reply = post(overloaded, "late")

    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "2")
    assert "too busy" in reply.json["detail"]
    assert rows(overloaded) == before


def test_the_same_request_is_accepted_once_the_backlog_has_gone(overloaded):
    assert post(overloaded, "late").status_code == 503
    overloaded.work()

    assert post(overloaded, "late").status_code == 202


def test_a_shop_that_has_emptied_takes_a_whole_burst_again(overloaded, monkeypatch):
    overloaded.work()
    monkeypatch.setattr(admission, "BURST", 8)

    assert accepted(overloaded, "next", 9) == 8


def test_an_old_answer_refuses_nobody_while_a_new_one_is_looked_up(overloaded, monkeypatch):
    gate, seen_meanwhile = overloaded.app.extensions["admission"], []
    monkeypatch.setattr(admission, "LOOK_EVERY_S", 0.5)
    gate._looked_at -= 2
    monkeypatch.setattr(gate, "_too_many_wait", lambda: seen_meanwhile.append(gate._full))

    assert gate._full
    gate.is_full()

    assert seen_meanwhile == [False]


def test_a_repeat_of_an_accepted_order_is_answered_however_busy_the_shop(overloaded):
    reply = post(overloaded, "burst0")

    assert (reply.status_code, reply.headers["Idempotent-Replayed"]) == (202, "true")


def test_a_faster_shop_lets_more_orders_wait(open_store):
    store = open_store(**SHORT)
    for _ in range(6):
        store.buy()
        store.work()

    assert accepted(store, "burst", 8) == 6


def test_a_burst_may_queue_but_a_lasting_overload_keeps_the_queue_short(open_store, monkeypatch):
    monkeypatch.setattr(admission, "BURST", 6)
    store = open_store(**SHORT)
    gate = store.app.extensions["admission"]
    store.buy()
    store.work()
    assert accepted(store, "burst", 7) == 6
    monkeypatch.setattr(admission, "BURST", 12)

    assert accepted(store, "lasting", 3) == 0
    gate._last_full_at -= admission.SILENCE_S
    assert accepted(store, "after a calm", 7) == 6


def test_an_outage_is_not_overload_until_its_orders_could_not_be_finished(overloaded, clock):
    clock.shift(admission.SILENCE_S + 1)

    assert 3 + accepted(overloaded, "outage") == 12


def test_it_can_be_turned_off(open_store):
    assert accepted(open_store(**SHORT, shed_load=False), "any") == 15


@pytest.mark.parametrize(("url", "waiting"), [("redis://a.invalid", 2), ("amqp://a.invalid", 0)])
def test_on_redis_only_a_services_first_step_is_last_in_line(open_store, url, waiting):
    store = open_store()
    router = make_celery(store.app, url, store.app.extensions["settings"], True).amqp.router

    last = [name for name in sorted(store.celery.tasks) if router.route({}, name).get("priority")]

    assert last == ["inventory.hold_stock", "payments.authorize_card"][:waiting]


def test_customers_who_are_at_their_bank_are_no_backlog(open_store):
    store = open_store(**SHORT)
    for _ in range(13):
        store.buy("pm_card_threeDSecure2Required")
        store.work()

    assert accepted(store, "others") == 12


def abandon_challenges(store, count):
    ids = [{"order_id": f"{number:032x}"} for number in range(count)]
    same = {"email": "a@example.com", "key": "k", "payment_method": "pm_1", "total_cents": 1}
    with store.app.app_context():
        with orders.begin() as session:
            session.execute(insert(Order), [{"id": each["order_id"], **same} for each in ids])
            session.execute(insert(Saga), [each | {"deadline": from_now(900)} for each in ids])
        with payments.begin() as session:
            session.execute(insert(PaymentRow), [each | {"action_url": "/bank"} for each in ids])


def test_no_number_of_abandoned_challenges_keeps_a_new_buyer_out(open_store):
    store = open_store(**SHORT)
    abandon_challenges(store, 12_000)

    assert accepted(store, "others", 2) == 2


def test_abandoned_challenges_are_still_no_backlog_once_payments_is_down(open_store):
    store = open_store(**SHORT)
    abandon_challenges(store, 20)
    store.buy()
    with store.app.app_context(), payments.engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE payments")

    assert accepted(store, "others") == 11
