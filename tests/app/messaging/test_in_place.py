"""A worker runs the next task in place if it serves that task's queue, with every guarantee."""

from datetime import timedelta

import pytest
import time_machine
from celery import signals

from app.audit import audit
from steps.provider import Unclear
from tasks.deaths import MAX_DEATHS
from tasks.services import SERVICES


class Killed(BaseException):
    """Stands for the death of the worker's process: nothing catches it."""


@pytest.fixture
def published():
    names = []

    def note(sender, **_):
        names.append(sender)

    signals.before_task_publish.connect(note)
    yield names
    signals.before_task_publish.disconnect(note)


@pytest.fixture
def store(open_store):
    return open_store(in_place=True)


def before_capture(store, monkeypatch, action):
    provider = store.app.extensions["provider"]
    real = provider.capture
    monkeypatch.setattr(provider, "capture", lambda *args: (action(), real(*args))[1])


def assert_ends(store, order, outcome):
    assert store.outcome(order) == outcome
    with store.app.app_context():
        assert audit(live=False).findings == []


@pytest.mark.parametrize(
    ("card", "outcome"),
    [("pm_card_visa", "confirmed"), ("pm_card_visa_chargeDeclined", "card_declined")],
)
def test_a_whole_saga_takes_one_message(store, published, monkeypatch, card, outcome):
    monkeypatch.setattr("app.messaging.in_place.LONGEST_S", 600)
    order = store.buy(card)
    store.work()

    assert published == ["inventory.hold_stock"]
    assert_ends(store, order, outcome)


def test_a_task_of_another_workers_queue_is_published(store, published, monkeypatch):
    monkeypatch.setattr("app.messaging.in_place.LONGEST_S", 600)
    store.celery.amqp.queues.select(["orders", "inventory"])
    store.buy()
    store.work()

    assert published == ["inventory.hold_stock", "payments.authorize_card", "payments.capture_card"]


def test_the_setting_turns_it_off(open_store, published):
    store = open_store(in_place=True, run_in_place=False)
    store.buy()
    store.work()

    assert len(published) == 7


def test_a_retry_is_a_message_that_carries_the_rest_of_the_chain(store, published, monkeypatch):
    monkeypatch.setattr("app.messaging.in_place.LONGEST_S", 600)
    errors = [Unclear("a blip")]

    def fail_once():
        if errors:
            raise errors.pop()

    before_capture(store, monkeypatch, fail_once)
    order = store.buy()
    store.work()

    assert published == ["inventory.hold_stock", "payments.capture_card"]
    assert_ends(store, order, "confirmed")


def test_after_a_slow_step_the_rest_is_published(store, published, monkeypatch):
    with time_machine.travel(1_800_000_000, tick=False) as clock:
        before_capture(store, monkeypatch, lambda: clock.shift(timedelta(seconds=5)))
        store.buy()
        store.work()

    assert published == ["inventory.hold_stock", "orders.complete"]


def test_the_relay_publishes_and_runs_nothing_inside_its_transaction(open_store, published):
    store = open_store(in_place=True, publish_after_commit=False)
    store.buy()
    store.run_job("orders.relay_outbox")

    assert published[:2] == ["orders.relay_outbox", "inventory.hold_stock"]


def test_a_step_that_kills_its_worker_is_parked_under_its_own_name(store, monkeypatch):
    monkeypatch.setattr("app.messaging.in_place.LONGEST_S", 600)

    def die():
        raise Killed

    before_capture(store, monkeypatch, die)
    store.buy()
    [message] = store.lose_messages()
    for _ in range(MAX_DEATHS + 1):
        with pytest.raises(Killed):
            store.handle(message)
        message.delivery_info["redelivered"] = True
    store.handle(message)

    with store.app.app_context():
        parked = []
        for service in SERVICES.values():
            with service.database.read() as session:
                parked += [letter.task for letter in session.query(service.dead_letters)]
    assert parked == ["payments.capture_card"]


def test_a_retry_goes_to_its_own_tasks_queue_with_its_own_priority(store, monkeypatch):
    monkeypatch.setattr("app.messaging.in_place.LONGEST_S", 600)

    def fail():
        raise Unclear("a blip")

    before_capture(store, monkeypatch, fail)
    store.buy()
    [first] = store.lose_messages()
    first.delivery_info["priority"] = 9  # as on Redis, where a new order is last in line

    store.handle(first)

    [retry] = store.lose_messages()
    assert retry.headers["task"] == "payments.capture_card"
    assert (retry.delivery_info["routing_key"], retry.properties["priority"]) == ("payments", 0)
