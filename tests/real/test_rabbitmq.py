"""The same shop with RabbitMQ as its broker."""

import os
import signal
import time

import pytest
from amqp.exceptions import MessageNacked
from celery import current_app
from kombu import Queue

from tasks.broker import longest_queue
from tests.real.conftest import installed
from tests.real.rabbitmq import RabbitMQ
from tests.real.shop import Shop, databases_on

pytestmark = pytest.mark.slow


@pytest.fixture
def rabbitmq():
    with installed(RabbitMQ) as server:
        assert {address.is_loopback for address in server.listens_on()} == {True}
        yield server


@pytest.fixture
def shop(rabbitmq, postgres, tmp_path):
    """Its sweep would re-send only after minutes, so RabbitMQ has to deliver by itself."""
    times = {"sweep_interval_s": 1, "resend_after_s": 500}
    with Shop(tmp_path, broker_url=rabbitmq.url, **databases_on(postgres), **times) as shop:
        yield shop.open(concurrency=1)


def assert_a_publish_waits_for_its_confirm():
    """A full queue answers with a nack, which only a publisher that waits for confirms sees."""
    full = Queue("full", queue_arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    with current_app.producer_or_acquire() as producer, pytest.raises(MessageNacked):
        producer.publish("hello", routing_key=full.name, declare=[full])


def test_the_shop_sells_retries_and_recovers_on_rabbitmq(shop, rabbitmq):
    mug = shop.product(10)
    assert shop.outcome(shop.buy(mug)) == "confirmed"
    assert shop.outcome(shop.buy(mug, "pm_card_visa_chargeDeclined")) == "card_declined"
    assert_a_publish_waits_for_its_confirm()

    (shop.folder / "outage").touch()  # each retry is a message with a countdown
    retried = shop.buy(mug)
    shop.wait_for(lambda: shop.tally("weather")["outage"], "a first attempt")
    (shop.folder / "outage").unlink()
    assert shop.outcome(retried) == "confirmed"

    shop.pause_at("after-capture")
    interrupted = shop.buy(mug)
    os.kill(shop.paused(), signal.SIGKILL)
    assert shop.outcome(interrupted) == "confirmed"

    rabbitmq.signal(signal.SIGSTOP)
    started, frozen = time.monotonic(), shop.buy(mug)
    print(f"\na 202 while RabbitMQ is frozen: {time.monotonic() - started:.2f} s")
    rabbitmq.signal(signal.SIGCONT)
    assert shop.outcome(frozen) == "confirmed"

    with current_app.producer_or_acquire() as producer:
        producer.publish("hello", routing_key="inventory")
    [letter] = shop.wait_for(shop.dead_letters, "a dead letter")
    assert letter.cause.startswith("unreadable")
    shop.sql("orders", "DELETE FROM orders_dead_letters")

    with shop.processes["inventory"].stopped():
        waiting = [shop.buy(mug) for _ in range(5)]
        shop.wait_for(lambda: longest_queue() >= 5, "the queue to be counted")
        rabbitmq.restart()
    assert {shop.outcome(order) for order in waiting} == {"confirmed"}

    shop.assert_books_balance()
    assert shop.stock(mug) == (1, 0, 9)
