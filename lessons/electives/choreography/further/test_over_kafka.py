"""The same reactions on a real Kafka broker. Its plumbing is given, so these are green at once."""

import json
import os
from contextlib import closing, suppress
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from types import SimpleNamespace

import pytest

from lessons.electives.extra import how_to_get
from workshop.kafka.servers import Kafka
from workshop.lab import ALWAYS, CARD_TRIED, STOCK_TAKEN
from workshop.needs import missing
from workshop.servers import HOST, NotInstalled, free_port

if not find_spec("confluent_kafka"):
    missing(how_to_get("confluent-kafka"))

from choreography.over_kafka import Listener, Topic
from choreography.services import inventory, orders
from confluent_kafka import KafkaException, TopicPartition

from lessons.electives.choreography.further.kafka_shop import KafkaShop, repeat


@pytest.fixture(scope="module")
def servers():
    """The cluster that the environment names, or else a throw-away broker on loopback."""
    if named := os.environ.get("ELECTIVE_KAFKA_SERVERS", "").strip():
        yield named
        return
    try:
        broker = Kafka()
    except NotInstalled as why:
        missing(str(why))
    with broker:
        yield broker.address


@pytest.fixture
def partitions():
    return 6


@pytest.fixture
def kafka(servers, shop, partitions):
    with closing(KafkaShop(shop, servers, partitions)) as running:
        yield running


def test_a_rebalance_delivers_an_event_again_and_the_stock_is_held_once(shop, kafka, caplog):
    heard = []

    def slowly(event):
        """The work is done, but this member is silent for so long that the group moves on."""
        inventory.handle(event)
        heard.append(f"the first member heard {event.name}")
        with closing(Listener(member(quickly), kafka.topic)) as second:
            repeat(second.hear_one, lambda: len(heard) == 2, "the partition never moved")

    def quickly(event):
        inventory.handle(event)
        heard.append(f"the second member heard {event.name}")

    def member(handle):
        return SimpleNamespace(name=inventory.name, handle=handle)

    order = shop.buy("MUG")
    kafka.relay(orders)
    impatient = {"max.poll.interval.ms": 6000, "session.timeout.ms": 6000}
    with closing(Listener(member(slowly), kafka.topic, impatient)) as first:
        shop.do(lambda: repeat(first.hear_one, lambda: heard, "nobody heard the event"))
    kafka.run_until(lambda: shop.mails(order), "the order was never finished")

    assert heard == ["the first member heard order_placed", "the second member heard order_placed"]
    assert "inventory may hear an event again" in caplog.text, "the late commit was not refused"
    assert (shop.paid(order), shop.stock("MUG").sold) == (1800, 1)
    shop.assert_books_balance()


@pytest.mark.parametrize("partitions", [1])
@pytest.mark.parametrize(
    ("auto_commit", "status"),
    [(True, "pending"), (False, "confirmed")],
    ids=["an offset committed before the work loses the event", "one committed after it does not"],
)
def test_a_consumer_fails_before_its_database_commits(shop, kafka, auto_commit, status):
    """By default the client counts a record as done once `poll` has returned it."""
    kafka.listen_with(inventory, partial(Listener, settings={"enable.auto.commit": auto_commit}))
    shop.crash(before=STOCK_TAKEN)
    first, second = shop.buy("MUG"), shop.buy("MUG")

    kafka.run_until(lambda: shop.mails(second), "the second order was never finished")

    assert first.status == status


def test_records_keep_their_order_within_a_partition_and_not_across_partitions(kafka):
    written = [(f"order {n % 8}".encode(), f"{n:02}".encode()) for n in range(40)]
    for key, value in written:
        kafka.topic.write(kafka.topic.name, key, value)

    read = [(record.key(), record.value()) for record in kafka.records()]

    assert read != written
    for key in dict(written):
        assert [each for each in read if each[0] == key] == [w for w in written if w[0] == key]


class NoDeadLetters(Listener):
    """It gives up on no record: it goes back, and reads that one again."""

    def hear_one(self):
        with suppress(InterruptedError):
            super().hear_one()

    def _park(self, message, cause):
        self._consumer.seek(TopicPartition(message.topic(), message.partition(), message.offset()))
        raise InterruptedError  # so that its offset is not committed


def test_a_bad_record_blocks_its_partition_until_it_goes_to_the_dead_letter_topic(shop, kafka):
    kafka.listen_with(inventory, NoDeadLetters)
    ann = other = shop.buy("MUG")
    kafka.topic.write(kafka.topic.name, ann.id.encode(), b"not JSON")  # ahead of her events
    while kafka.partitions_of(other) == kafka.partitions_of(ann):
        other = shop.buy("MUG")
        kafka.relay(orders)

    kafka.run_until(lambda: shop.mails(other), "an order in another partition is stuck too")
    assert ann.status == "pending"

    kafka.listen_with(inventory, Listener)
    kafka.run_until(lambda: shop.mails(ann), "the order is still stuck behind the record")

    parked = {(dict(each.headers())["service"], each.value()) for each in kafka.dead_letters()}
    assert (b"inventory", b"not JSON") in parked
    assert len(kafka.partitions_of(ann)) == 1


def test_an_event_that_keeps_failing_is_tried_five_times_and_then_parked(shop, kafka):
    shop.fail(CARD_TRIED, times=ALWAYS)
    order = shop.buy("MUG")

    kafka.run_until(lambda: shop.alerts, "the event was never parked")

    waits = [later - earlier for earlier, later in pairwise(shop.calls(CARD_TRIED))]
    assert len(waits) == 4
    assert waits == sorted(waits), "the waits do not grow"
    [letter] = kafka.dead_letters()
    assert (letter.key().decode(), json.loads(letter.value())["name"]) == (order.id, "stock_held")


def test_an_event_stays_in_the_outbox_until_kafka_has_it(shop):
    nobody = Topic(f"{HOST}:{free_port()}", patience_s=0.1)
    shop.buy("MUG")

    with pytest.raises(KafkaException, match="timed out"):
        shop.do(lambda: orders.relay(nobody.publish))

    assert len(shop.rows("orders", "event_outbox")) == 1
