"""What the lab cannot show: real processes and servers that die, freeze and come back.

All tests share one shop. Its sweep re-sends only when a test lets minutes pass, so each test
shows which mechanism did the rescue.
"""

import json
import os
import signal
import socket
import time
from contextlib import contextmanager
from datetime import timedelta

import pytest
from celery import chain, signature
from sqlalchemy.orm import Session

from steps.clock import now
from steps.orders import book
from steps.orders.models import OutboxRow, orders
from tasks import dead_letters
from tasks.broker import longest_queue
from tasks.chain import checkout
from tasks.deaths import MAX_DEATHS
from tasks.services import service_of
from tests.real.shop import PATIENCE_S, Shop, databases_on, waiting_in
from workshop.servers import HOST

pytestmark = pytest.mark.slow

TIMES = {
    "provider_timeout_s": 2,
    "visibility_timeout_s": 5,
    "sweep_interval_s": 1,
    "resend_after_s": 500,
    "hold_s": 600,
    "saga_timeout_s": 900,
}
ZONES = {"web": "AAA+11", "orders": "BBB-5:30", "inventory": "CCC+8", "beat": "DDD+3"}


@pytest.fixture(scope="module")
def running_shop(postgres, redis, folder):
    with Shop(folder, broker_url=redis.url, **databases_on(postgres), **TIMES) as shop:
        yield shop.open(ZONES)


@pytest.fixture
def shop(running_shop):
    yield running_shop
    running_shop.resume()
    sweep_until(running_shop, lambda: not running_shop.unfinished())
    running_shop.assert_books_balance()


def sweep_until(shop, check):
    """Make the re-sends fall due every few seconds, instead of every few minutes."""
    due = time.monotonic() + 2

    def look():
        nonlocal due
        if time.monotonic() > due:
            shop.sql("orders", "UPDATE sagas SET due_at = now() WHERE due_at IS NOT NULL")
            due = time.monotonic() + 5
        return check()

    return shop.wait_for(look, "the sweep")


def assert_paid_once(shop, *order_ids):
    for order in order_ids:
        assert shop.outcome(order) == "confirmed"
        assert shop.payments(order) == ["captured"]


def the_letter(shop):
    [letter] = shop.wait_for(shop.dead_letters, "a dead letter")
    return letter


def dismiss_the_letter(shop):
    letter = the_letter(shop)
    with service_of(letter.task).database.begin() as session:
        dead_letters.close(session, letter.order_id, letter.task)
    return letter


@pytest.fixture
def stopwatch(record_property):
    """Times that are shown by `pytest -s`. Nothing asserts them."""

    def since(started, what):
        record_property(what, seconds := round(time.monotonic() - started, 2))
        print(f"\n{what}: {seconds} s")

    return since


@pytest.mark.parametrize("point", ["after-create", "after-confirm", "after-capture"])
def test_a_pool_child_killed_in_mid_payment_charges_once(shop, point, stopwatch):
    shop.pause_at(point)
    order = shop.buy(shop.product())

    os.kill(shop.paused(), signal.SIGKILL)
    killed = time.monotonic()

    assert_paid_once(shop, order)
    stopwatch(killed, "from a child's death to the confirmation")


def test_a_whole_worker_killed_after_the_capture_charges_once(shop, stopwatch):
    shop.pause_at("after-capture")
    order = shop.buy(shop.product())
    shop.paused()

    shop.processes["payments"].kill()
    killed = time.monotonic()
    shop.processes["payments"].start()

    assert_paid_once(shop, order)
    stopwatch(killed, "from a worker's death to the confirmation")


def test_a_task_that_kills_its_worker_is_parked_while_other_orders_go_on(shop):
    mug = shop.product()
    (shop.folder / "deadly").touch()
    before = shop.tally("runs")["payments.authorize_card"]

    deadly = shop.buy(mug, "pm_card_refundFail")
    assert_paid_once(shop, shop.buy(mug))

    letter = the_letter(shop)
    assert (letter.order_id, letter.task) == (deadly, "payments.authorize_card")
    assert f"died {MAX_DEATHS} times" in letter.cause
    assert shop.tally("runs")["payments.authorize_card"] - before <= MAX_DEATHS + 4
    (shop.folder / "deadly").unlink()
    assert dead_letters.replay(letter.order_id, letter.task)
    assert_paid_once(shop, deadly)


@pytest.mark.parametrize("outage", ["down", "frozen"])
def test_an_order_is_taken_without_redis_and_ships_when_it_is_back(shop, redis, outage, stopwatch):
    mug = shop.product()
    assert_paid_once(shop, shop.buy(mug))

    with getattr(redis, outage)():
        placed = []
        for _ in range(4):
            started = time.monotonic()
            placed.append(shop.buy(mug))
            stopwatch(started, f"a 202 while Redis is {outage}")
        assert shop.http("GET", "/healthz").status_code == 200
        time.sleep(6 if outage == "frozen" else 0)  # longer than a worker waits for an answer

    assert_paid_once(shop, *placed)
    assert shop.sql("orders", "SELECT max(attempts) FROM outbox") == [0]


def test_a_worker_that_holds_a_message_outlives_redis(shop, redis):
    shop.pause_at("after-capture")
    order = shop.buy(shop.product())
    shop.paused()
    log = shop.processes["payments"].log
    seen = len(log.read_text())

    with redis.down():
        shop.wait_for(lambda: "Cannot connect" in log.read_text()[seen:], "it to try again")

    shop.resume()
    sweep_until(shop, lambda: not shop.unfinished())
    assert_paid_once(shop, order)


@contextmanager
def refusing_writes(redis, why):
    with redis.client() as client, socket.socket() as nobody:
        nobody.bind((HOST, 0))  # a primary that never answers, so the data is kept
        begin, end = {
            "a replica": (f"REPLICAOF {HOST} {nobody.getsockname()[1]}", "REPLICAOF NO ONE"),
            "full": ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        }[why]
        client.execute_command(*begin.split())
        try:
            yield
        finally:
            client.execute_command(*end.split())


@pytest.mark.parametrize("why", ["a replica", "full"])
def test_workers_outlive_a_redis_that_refuses_writes(shop, redis, why):
    mug = shop.product()
    shop.pause_at("after-capture")
    in_hand = shop.buy(mug)
    shop.paused()

    with refusing_writes(redis, why):
        shop.resume()
        meanwhile = shop.buy(mug)
        time.sleep(4)  # the length of the fault

    sweep_until(shop, lambda: not shop.unfinished())
    assert_paid_once(shop, in_hand, meanwhile, shop.buy(mug))
    assert shop.sql("orders", "SELECT max(attempts) FROM outbox") == [0]


def test_a_busy_worker_leaves_messages_in_the_queue_for_others(shop, redis):
    mug, children = shop.product(), shop.ready("payments").children()
    for child in children:
        child.suspend()
    try:
        placed = [shop.buy(mug) for _ in range(6)]
        shop.wait_for(lambda: shop.stock(mug)[1] == 6, "every order to reach payments")
        with redis.client() as client:
            time.sleep(1)  # a worker that prefetches has taken them all by now
            spare = len(placed) - len(children)
            shop.wait_for(lambda: waiting_in(client, "payments") >= spare, "messages to be left")
    finally:
        for child in children:
            child.resume()

    assert_paid_once(shop, *placed)


@pytest.mark.parametrize("disaster", ["restart", "wipe"])
def test_orders_finish_though_redis_loses_their_messages(shop, redis, disaster):
    mug, inventory = shop.product(), shop.processes["inventory"]
    inventory.popen.send_signal(signal.SIGSTOP)
    try:
        placed = [shop.buy(mug) for _ in range(5)]
        with redis.client() as client:
            shop.wait_for(lambda: waiting_in(client, "inventory") >= 4, "messages to lose")
        getattr(redis, disaster)()
    finally:
        inventory.popen.send_signal(signal.SIGCONT)

    sweep_until(shop, lambda: not shop.unfinished())

    assert_paid_once(shop, *placed)


def test_orders_finish_though_postgresql_crashes_under_forked_workers(shop, postgres):
    mug = shop.product()
    shop.pause_at("after-capture")
    placed = [shop.buy(mug) for _ in range(5)]
    shop.paused()

    with postgres.down():
        shop.resume()
        refused = shop.post(mug)

    placed += [shop.buy(mug) for _ in range(5)]  # and no request meets a dead connection
    sweep_until(shop, lambda: not shop.unfinished())
    assert refused.status_code == 503
    assert_paid_once(shop, *placed)
    assert shop.stock(mug) == (90, 0, 10)


def test_orders_wait_for_a_stopped_inventory_worker_and_ops_shows_where(shop):
    mug = shop.product()
    token = {"Authorization": f"Bearer {shop.settings['ops_token']}"}

    with shop.processes["inventory"].stopped():
        placed = [shop.buy(mug) for _ in range(3)]
        assert {shop.status(order) for order in placed} == {"pending"}
        page = shop.http("GET", f"/ops/orders/{placed[0]}", headers=token)

    assert_paid_once(shop, *placed)
    assert page.status_code == 200
    assert "Waiting for <strong>inventory</strong>" in page.text


def test_workers_that_were_away_come_back_to_their_orders_and_not_to_a_pile_of_jobs(shop, redis):
    mug, beat = shop.product(), shop.processes["beat"]

    with shop.processes["orders"].stopped(), redis.client() as client:
        placed = [shop.buy(mug) for _ in range(3)]
        shop.wait_for(lambda: client.llen("orders") > 12, "beat's jobs to pile up")
        beat.kill()
        time.sleep(5.5)  # by now every one of them is out of date
        before = shop.tally("runs")

    assert_paid_once(shop, *placed)
    shop.wait_for(lambda: not longest_queue(), "the pile to go")
    ran = shop.tally("runs") - before
    beat.start()
    assert ran["orders.relay_outbox"] == ran["orders.sweep"] == 0


def test_a_beat_thread_outlives_the_broker_and_a_child_but_not_its_worker(shop, redis):
    with shop.processes["beat"].stopped():
        worker = shop.add_worker("compact", "orders,inventory,payments", 1, "--beat-thread")
        [child] = shop.ready("compact").children()
        child.kill()
        redis.restart()
        sweeps = shop.tally("runs")["orders.sweep"]
        shop.wait_for(lambda: shop.tally("runs")["orders.sweep"] > sweeps + 4, "more sweeps")
        worker.popen.terminate()
        exit_code = worker.popen.wait(PATIENCE_S)
        worker.kill()

    assert exit_code == 0


def test_with_two_beats_an_hour_of_silence_is_one_resend_for_each_order(shop):
    mug = shop.product()
    second = shop.add_beat("second-beat")
    shop.wait_for(lambda: "Sending due task" in second.log.read_text(), "the second beat")

    with shop.processes["inventory"].stopped():
        placed = [shop.buy(mug) for _ in range(10)]
        shop.sql("orders", "UPDATE sagas SET due_at = due_at - interval '1 hour'")
        sweeps = shop.tally("runs")["orders.sweep"]
        shop.wait_for(lambda: shop.tally("runs")["orders.sweep"] > sweeps + 4, "more sweeps")
        resends = shop.sql("orders", "SELECT resends FROM sagas WHERE due_at IS NOT NULL")

    assert_paid_once(shop, *placed)
    second.kill()
    assert resends == [1] * 10
    assert shop.stock(mug) == (90, 0, 10)


def test_an_outbox_row_that_commits_after_a_later_one_is_still_published(shop):
    first = shop.buy(shop.product())
    assert_paid_once(shop, first)
    sent = "SELECT id FROM outbox WHERE sent_at IS NOT NULL"

    def add_row(session):
        row = OutboxRow(order_id=first, payload=checkout(book.snapshot(shop.order(first))))
        session.add(row)
        session.flush()
        return row.id

    with Session(orders.engine) as slow, slow.begin():
        lower = add_row(slow)
        with orders.begin() as quick:
            higher = add_row(quick)
        shop.wait_for(lambda: higher in shop.sql("orders", sent), "the later row")

    assert lower < higher
    assert shop.wait_for(lambda: lower in shop.sql("orders", sent), "the earlier row")


def test_deadlines_hold_with_each_process_in_its_own_time_zone(shop):
    shop.pause_at("before-confirm")
    started = now()
    order = shop.buy(shop.product())
    shop.paused()
    sweeps = shop.tally("runs")["orders.sweep"]
    shop.wait_for(lambda: shop.tally("runs")["orders.sweep"] > sweeps + 1, "a sweep")

    saga = "FROM sagas WHERE order_id = :id"
    [deadline] = shop.sql("orders", f"SELECT deadline {saga}", id=order)
    [expiry] = shop.sql("inventory", "SELECT expires_at FROM holds WHERE order_id = :id", id=order)
    assert started <= deadline - timedelta(seconds=TIMES["hold_s"]) <= now()
    assert started <= expiry - timedelta(seconds=TIMES["hold_s"]) <= now()
    assert shop.status(order) == "pending"

    shop.sql("orders", "UPDATE sagas SET deadline = now() WHERE order_id = :id", id=order)
    assert shop.outcome(order) == "timed_out"
    shop.resume()
    assert shop.payments(order) == ["cancelled"]


def envelope(body, content_type="application/json", **headers):
    route = {"exchange": "", "routing_key": "inventory"}
    properties = {"delivery_tag": os.urandom(8).hex(), "delivery_info": route}
    fields = {"content-type": content_type, "content-encoding": "utf-8"}
    return json.dumps({"body": body, "headers": headers, "properties": properties, **fields})


KNOWN = {"task": "inventory.hold_stock", "id": "1"}
UNREADABLE = {
    "plain text": "hello",
    "not UTF-8": b"\xff\x00\xfe",
    "JSON that is no envelope": '{"order": 7}',
    "an envelope with no route": '{"body": "", "properties": {"delivery_tag": "1"}}',
    "no task": envelope('{"order": 7}'),
    "no id": envelope("[[], {}, {}]", task="inventory.hold_stock"),
    "broken JSON": envelope("[[", **KNOWN),
    "a body of the wrong shape": envelope("[1]", **KNOWN),
    "pickle": envelope("x", "application/x-python-serialize", **KNOWN),
    "a bad date": envelope("[[], {}, {}]", eta="soon", **KNOWN),
    "a bad time limit": envelope("[[], {}, {}]", timelimit=[1, 2, 3], **KNOWN),
    "a bad compression": envelope("[[], {}, {}]", compression="application/x-gzip", **KNOWN),
}


@pytest.mark.parametrize("item", UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_message_is_parked_and_the_worker_lives(shop, redis, item):
    with redis.client() as client:
        client.lpush("inventory", item)

    assert dismiss_the_letter(shop).cause.startswith("unreadable")
    assert_paid_once(shop, shop.buy(shop.product()))


def test_a_replay_of_an_unreadable_message_is_parked_again(shop, redis):
    with redis.client() as client:
        client.lpush("inventory", "hello")
    first = the_letter(shop)

    assert dead_letters.replay(first.order_id, first.task)

    assert "hello" in dismiss_the_letter(shop).message["args"][0]


@pytest.mark.parametrize(
    "task", ["inventory.hold_stock", "inventory.\x00" + "x" * 9000], ids=["known", "unknown"]
)
def test_a_message_that_postgresql_would_not_store_as_it_is_is_parked_too(shop, redis, task):
    with redis.client() as client:
        client.lpush("inventory", envelope('[[NaN, "\\u0000"], {}, {}]', task=task, id="a\x00b"))

    letter = dismiss_the_letter(shop)

    assert (letter.order_id, letter.message["args"]) == ("a_b", ["NaN", "\x00"])


def test_a_task_from_a_newer_release_is_parked_whole_even_across_an_outage(shop, postgres):
    order = {"id": "abc123"}
    steps = [signature(f"inventory.{name}", [order], immutable=True) for name in ("wrap", "ship")]

    with postgres.down():
        chain(*steps).delay()
        log = shop.processes["inventory"].log
        shop.wait_for(lambda: "could not park" in log.read_text(), "a first attempt")

    letter = dismiss_the_letter(shop)
    assert (letter.order_id, letter.task) == ("abc123", "inventory.wrap")
    assert [link["task"] for link in letter.message["options"]["chain"]] == ["inventory.ship"]
