"""The finished shop with Debezium and Kafka in place of its relay."""

import json
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

import psutil
import psycopg
import pytest
from celery import signature
from celery.signals import before_task_publish
from opentelemetry import trace
from prometheus_client.parser import text_string_to_metric_families

from app.migrate import migrate
from steps.orders.models import OutboxRow, orders
from steps.provider import Status
from tasks.broker import QUEUES
from tests.real.conftest import installed
from tests.real.shop import PRICE_CENTS, ROOT, Shop, databases_on
from workshop.kafka.servers import SLOT, Debezium, Kafka
from workshop.needs import program
from workshop.servers import HOST, Postgres

pytestmark = pytest.mark.slow

TOPIC = "outbox.event.order"
MEGABYTE = 2**20
# The sweep would send a lost message again, and so hide the loss. Here it never comes due.
NO_SWEEP = {"resend_after_s": 3000, "hold_s": 3600, "saga_timeout_s": 3600, "shed_load": False}
OUTCOMES = {
    "pm_card_visa": "confirmed",
    "pm_card_visa_chargeDeclined": "card_declined",
    "pm_card_captureFail": "card_declined",
}


@pytest.fixture(scope="module")
def kafka():
    with installed(Kafka) as server:
        yield server


@pytest.fixture(scope="module")
def postgres():
    with installed(Postgres, wal_level="logical", fsync="off") as server:
        yield server


@pytest.fixture(scope="module")
def shop(kafka, postgres, redis, folder):
    servers = {"broker_url": redis.url, "kafka_servers": kafka.address, **databases_on(postgres)}
    with Shop(folder, **servers, **NO_SWEEP, sweep_interval_s=1) as shop:
        migrate()
        shop.add_web()
        shop.add_worker("worker", ",".join(QUEUES), 2, "--beat-thread")
        shop.add("forwarder", "app.forwarder")
        shop.wait_for(shop.serves, "the web server")
        shop.ready("worker")
        yield shop


@pytest.fixture(scope="module")
def before_debezium(shop):
    """Two orders from before the connector's first start. The relay sent only the first."""
    sku = shop.product()
    sent = shop.buy(sku)
    shop.app.extensions["celery"].tasks["orders.relay_outbox"]()
    assert shop.outcome(sent) == "confirmed"
    return sent, shop.buy(sku)


@pytest.fixture(scope="module", autouse=True)
def debezium(shop, kafka, before_debezium):
    with Debezium(kafka, shop.settings["orders_db_url"]) as server:
        yield server


def records_of(kafka, order_id=None):
    from workshop.kafka.topics import records  # its library may be missing, which skips the tests

    found = records(kafka.address, TOPIC)
    return [each for each in found if order_id is None or each.key() == order_id.encode()]


def row_id(record):
    return int(dict(record.headers())["id"])


def assert_all_is_sent_and_the_books_balance(shop):
    shop.assert_books_balance()
    unsent = "SELECT id FROM outbox WHERE sent_at IS NULL"
    shop.wait_for(lambda: not shop.sql("orders", unsent), "every row to be marked as sent")


def test_a_new_connector_sends_the_rows_that_the_relay_left(shop, kafka, before_debezium):
    sent, left = before_debezium

    assert shop.outcome(left) == "confirmed"
    [first_row, *_] = shop.sql("orders", "SELECT id FROM outbox ORDER BY id")
    assert first_row not in map(row_id, records_of(kafka, sent))


def test_each_row_reaches_kafka_unchanged_and_keyed_by_its_order(shop, kafka):
    order = shop.buy(shop.product(), "pm_card_visa_chargeDeclined")

    assert shop.outcome(order) == "card_declined"
    assert_all_is_sent_and_the_books_balance(shop)
    stored = "SELECT payload::text FROM outbox WHERE aggregateid = :order ORDER BY id"
    found = records_of(kafka, order)
    assert [each.value().decode() for each in found] == shop.sql("orders", stored, order=order)
    assert len(found) == 3  # the checkout and two undos
    assert len({each.partition() for each in found}) == 1
    shop.wait_for(lambda: shop.tally("runs")["orders.sweep"], "beat")
    assert "orders.relay_outbox" not in shop.tally("runs")


def test_the_trace_of_an_order_goes_on_after_kafka(shop, kafka):
    from app.forwarder import forward

    trace_id, traces = "ab" * 16, []
    with orders.begin() as session:
        parent = f"00-{trace_id}-{'cd' * 8}-01"
        session.add(OutboxRow(order_id="x", payload=signature("orders.purge"), traceparent=parent))
    [record] = shop.wait_for(lambda: records_of(kafka, "x"), "the record")

    def note(**_):
        traces.append(f"{trace.get_current_span().get_span_context().trace_id:x}")

    before_task_publish.connect(note)
    forward(record)
    before_task_publish.disconnect(note)

    assert traces == [trace_id]


def test_both_servers_listen_on_loopback_only(kafka, debezium):
    sockets = [psutil.Process(each.process.pid).net_connections() for each in (kafka, debezium)]

    listening = [[each.laddr.ip for each in own if not each.raddr] for own in sockets]

    assert listening == [[HOST, HOST], [HOST]]


def test_500_orders_end_through_kill_9_of_the_broker_connect_and_a_consumer(shop, kafka, debezium):
    sku, forwarder = shop.product(500), shop.processes["forwarder"]
    cards = Random(0).choices(list(OUTCOMES), weights=[8, 1, 1], k=500)
    with ThreadPoolExecutor(4) as customers:
        placed = []

        def buy(count):
            """Returns half way, so that the next fault strikes while orders are coming in."""
            more = cards[len(placed) :][:count]
            placed.extend(customers.submit(shop.buy, sku, card) for card in more)
            placed[-count // 2].result()

        buy(125)
        with kafka.down():
            buy(50)
        buy(125)
        with debezium.down():
            buy(50)
        with forwarder.stopped():
            buy(100)
        with a_record_stuck_in_the_forwarder(shop):
            forwarder.kill()
        forwarder.start()
        buy(50)
        ids = [each.result() for each in placed]

    assert_all_is_sent_and_the_books_balance(shop)
    assert [shop.status(each) for each in ids] == [OUTCOMES[card] for card in cards]
    sold = cards.count("pm_card_visa")
    assert shop.stock(sku) == (500 - sold, 0, sold)
    ours = [each for each in shop.ledger() if each.order_id in ids]
    taken = [each.amount_cents for each in ours if each.status is Status.CAPTURED]
    assert taken == [PRICE_CENTS] * sold
    assert shop.sql("orders", "SELECT max(resends) FROM sagas") == [0]
    copies = Counter(map(row_id, records_of(kafka)))
    assert set(copies) >= set(shop.sql("orders", "SELECT id FROM outbox WHERE id > 1"))
    print(f"{len(copies)} rows, of which Kafka has {copies.total() - len(copies)} twice")


@contextmanager
def a_record_stuck_in_the_forwarder(shop):
    """It has taken the record, and waits for a lock for longer than its client needs to commit."""
    blocked = "SELECT 1 FROM pg_stat_activity WHERE :pid = ANY(pg_blocking_pids(pid))"
    with psycopg.connect(shop.settings["orders_db_url"]) as locker:
        assert locker.execute("SELECT id FROM outbox WHERE sent_at IS NULL FOR UPDATE").fetchall()
        shop.wait_for(lambda: shop.sql("orders", blocked, pid=locker.info.backend_pid), "a wait")
        time.sleep(6)
        yield


def test_a_record_waits_while_celerys_broker_is_down(shop, redis):
    log = shop.processes["forwarder"].log
    earlier = log.read_text().count("must wait")
    with redis.down():
        order = shop.buy(shop.product())
        shop.wait_for(lambda: log.read_text().count("must wait") > earlier, "the forwarder")

    assert shop.outcome(order) == "confirmed"
    assert_all_is_sent_and_the_books_balance(shop)


def test_a_record_that_is_no_message_is_parked_and_holds_up_no_order(shop, kafka):
    from confluent_kafka import Producer

    values = [b"not JSON", b"\xff\x00", None, b"[1]", b'{"not": "a signature"}', b"{}"]
    with Producer({"bootstrap.servers": kafka.address}) as producer:
        for partition, value in enumerate(values):  # one for each
            producer.produce(TOPIC, value, b"\0", partition, headers={"id": "9" * 30})
        assert producer.flush(60) == 0

    assert shop.outcome(shop.buy(shop.product())) == "confirmed"
    shop.wait_for(lambda: len(shop.dead_letters()) == len(values), "the dead letters")
    token = {"Authorization": f"Bearer {shop.settings['ops_token']}"}
    assert "kafka_record" in shop.http("GET", "/ops/dead-letters", headers=token).text
    shop.sql("orders", "UPDATE orders_dead_letters SET closed_at = now()")


def slot_figures(shop):
    token = {"Authorization": f"Bearer {shop.settings['ops_token']}"}
    families = text_string_to_metric_families(shop.http("GET", "/metrics", headers=token).text)
    samples = [sample for family in families for sample in family.samples]
    return {each.name: each.value for each in samples if each.labels == {"slot": SLOT}}


def alerts_after_three_minutes_of(figures, folder):
    """Whether Prometheus, given the shipped rules and these figures, fires ConnectorStopped."""
    series = [
        {"series": f'{name}{{slot="{SLOT}"}}', "values": f"{value:.0f}x3"}
        for name, value in figures.items()
    ]
    silent = {"alertname": "ConnectorStopped", "eval_time": "3m", "exp_alerts": []}
    test = {"interval": "1m", "input_series": series, "alert_rule_test": [silent]}
    file = folder / "alerts.test.json"
    file.write_text(json.dumps({"rule_files": [str(ROOT / "deploy/alerts.yml")], "tests": [test]}))
    command = [program("promtool", "install Prometheus"), "test", "rules", file]
    done = subprocess.run(command, capture_output=True, text=True)
    fired = f"Nothing reads the slot {SLOT}" in done.stdout + done.stderr
    assert fired or done.returncode == 0, done.stderr
    return fired


def write_to_another_database(postgres, megabytes):
    with psycopg.connect(postgres.url(), autocommit=True) as other:
        other.execute(f"SELECT pg_logical_emit_message(true, '', repeat('x', {megabytes} << 20))")
        other.execute("CHECKPOINT")


def test_a_stopped_connector_raises_an_alert_and_lets_go_once_back(shop, postgres, debezium):
    assert not alerts_after_three_minutes_of(slot_figures(shop), shop.folder)
    with debezium.down():
        write_to_another_database(postgres, 32)
        shop.wait_for(lambda: not slot_figures(shop)["sagashop_slot_active"], "the slot")
        figures = slot_figures(shop)

    assert alerts_after_three_minutes_of(figures, shop.folder)
    assert figures["sagashop_slot_kept_bytes"] > 32 * MEGABYTE

    def has_let_go():  # with no new order, only the connector's heartbeat can move the slot
        write_to_another_database(postgres, 0)
        time.sleep(1)
        return slot_figures(shop)["sagashop_slot_kept_bytes"] < 16 * MEGABYTE

    shop.wait_for(has_let_go, "the slot to let go of the log")


def test_a_slot_that_passes_its_limit_is_dropped_and_no_order_is_lost(shop, postgres, debezium):
    status = f"SELECT wal_status FROM pg_replication_slots WHERE slot_name = '{SLOT}'"
    with debezium.down(), psycopg.connect(postgres.url(), autocommit=True) as admin:
        order = shop.buy(shop.product())
        admin.execute("ALTER SYSTEM SET max_slot_wal_keep_size = '16MB'")
        admin.execute("SELECT pg_reload_conf()")
        write_to_another_database(postgres, 64)
        assert shop.sql("orders", status) == ["lost"]
        assert slot_figures(shop) == {"sagashop_slot_active": 0, "sagashop_slot_kept_bytes": 0}
        admin.execute("ALTER SYSTEM RESET max_slot_wal_keep_size")
        admin.execute("SELECT pg_reload_conf(), pg_drop_replication_slot(%s)", [SLOT])

    assert shop.outcome(order) == "confirmed"
    assert_all_is_sent_and_the_books_balance(shop)
