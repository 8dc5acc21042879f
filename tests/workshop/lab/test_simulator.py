"""The simulator's promises to whoever writes a test with it."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from sqlalchemy.exc import IntegrityError

from sagalab import seconds
from steps.clock import now
from steps.context import provider
from steps.inventory.models import Stock, inventory
from steps.inventory.restock import restock
from workshop.lab import (
    ALWAYS,
    CARD_TRIED,
    COMMIT,
    MAIL_SENT,
    MONEY_RETURNED,
    MONEY_TAKEN,
    ORDER_CONFIRMED,
    ORDER_SAVED,
    PUBLISH,
    STOCK_TAKEN,
    TRANSACTION,
    WRITE,
    NeverSettles,
)
from workshop.lab.shop import Shop

SVG = "{http://www.w3.org/2000/svg}"


def test_a_purchase_reads_as_a_short_story(shop):
    order = shop.buy("MUG")
    shop.crash(after=MONEY_TAKEN)
    shop.settle()

    assert shop.history.story().replace(order.id[:8], "X").splitlines() == [
        "  1  web        order X accepted, $18.00",
        "  2  inventory  1 MUG held",
        "  3  payments   provider authorized $18.00",
        "  4  inventory  1 MUG sold",
        "  5  orders     order X is approved",
        "  6  payments   provider charged $18.00",
        "  7  payments   ** worker crashed after asking the provider to take the money **",
        "  8  broker     redelivered capture_card",
        "  9  payments   provider refused to take the money: it is already captured",
        " 10  orders     order X confirmed",
        " 11  orders     confirmation mailed",
    ]


def test_the_same_faults_give_the_same_history_every_time():
    def history():
        with Shop() as shop:
            shop.fail(CARD_TRIED, times=3)
            shop.buy({"MUG": 1, "TEE": 2})
            shop.settle()
            return shop.history.story(), shop.history.svg(), shop.calls(CARD_TRIED)

    assert history() == history()


def test_nothing_is_delivered_until_the_test_says_so(shop):
    order = shop.buy()
    assert (order.http_status, order.status, shop.stock("MUG").available) == (202, "pending", 10)

    shop.run()

    assert (order.status, shop.now) == ("confirmed", 0)
    assert shop.statement(order) == ["authorized", "captured"]


@pytest.mark.parametrize(("side", "status"), [("before", None), ("after", "pending")])
def test_a_crash_falls_on_one_side_of_a_commit(shop, side, status):
    shop.crash(**{side: ORDER_SAVED})

    order = shop.buy()

    assert (order.http_status, order.status) == (None, status)


def test_a_dead_process_can_do_nothing_more_even_if_it_catches_everything(shop):
    def stubborn():
        with suppress(BaseException):
            restock("MUG", 1)
        with suppress(BaseException):
            provider.charge("abc", 1800, "pm_card_visa")
        with suppress(BaseException):
            restock("MUG", 1)
        return "survived"

    shop.crash(before=COMMIT)

    assert shop.do(stubborn) is None
    assert (shop.stock("MUG").available, shop.paid()) == (10, 0)


@pytest.mark.parametrize(
    ("late", "reject", "comes_back"),
    [(True, True, True), (True, False, False), (False, True, False)],
)
def test_a_crashed_task_comes_back_only_if_celery_is_set_to_send_it(
    shop, monkeypatch, late, reject, comes_back
):
    task = shop.under_test.celery.tasks["inventory.hold_stock"]
    monkeypatch.setattr(task, "acks_late", late)
    monkeypatch.setattr(task, "reject_on_worker_lost", reject)
    shop.crash(before=STOCK_TAKEN)
    order = shop.buy()

    shop.run()

    assert order.status == ("confirmed" if comes_back else "pending")


def test_a_retry_waits_for_its_countdown(shop):
    shop.fail(CARD_TRIED)
    order = shop.buy()

    shop.run()
    assert order.status == "pending"
    shop.wait(1)

    first, second = shop.calls(CARD_TRIED)
    assert order.status == "confirmed"
    assert 0.5 <= second - first <= 1


def test_a_stall_inside_a_transaction_locks_out_other_writers(shop):
    others = []
    shop.stall(before=ORDER_SAVED, meanwhile=lambda: others.append(shop.buy("TEE")))

    order = shop.buy("MUG")

    assert (order.http_status, others[0].status) == (202, None)
    assert "locked" in shop.history.story()


def test_a_stall_before_a_transaction_lets_others_through(shop):
    shop.stall(before=TRANSACTION, meanwhile=lambda: shop.buy("TEE"))

    shop.buy("MUG")

    assert [order.row["total_cents"] for order in shop.orders()] == [2500, 1800]


def test_a_statement_that_is_held_up_still_writes_the_time_that_it_was_given(shop):
    shop.stall(before=WRITE, meanwhile=lambda: shop.wait(60))

    shop.buy()

    [key] = shop.rows("orders", "idempotency_keys")
    assert (seconds(key["created_at"]), shop.now) == (0, 60)


def test_an_assertion_during_a_stall_reaches_the_test_and_not_the_task(shop):
    shop.stall(after=CARD_TRIED, meanwhile=lambda: 1 / 0)
    shop.buy()

    with pytest.raises(ZeroDivisionError):
        shop.run()


def test_a_lost_message_is_the_one_that_would_have_had_the_effect(shop):
    shop.lose(MONEY_TAKEN)
    order = shop.buy()

    shop.run()

    assert shop.statement(order) == ["authorized"]
    assert shop.calls(MONEY_TAKEN) == []


def test_a_delayed_message_arrives_after_every_deadline(shop):
    shop.delay(MAIL_SENT, times=ALWAYS)
    shop.buy()

    shop.settle()

    assert shop.calls(MAIL_SENT)[0] > shop.settings.saga_timeout_s


def test_a_duplicate_runs_the_rest_of_the_chain_twice(shop):
    shop.duplicate(MONEY_TAKEN)
    shop.buy()

    shop.run()

    assert [frame["text"] for frame in shop.history.frames()].count("complete") == 2


def test_beat_acts_at_the_first_tick_at_which_there_is_work(shop):
    shop.wait(3)
    shop.lose(STOCK_TAKEN)
    shop.buy()

    shop.wait(200)

    assert shop.calls(STOCK_TAKEN) == [70]  # due at 63, and the sweep runs every 10 seconds


def test_forty_days_pass_for_the_app_and_only_inside_the_simulation():
    real_start = now()
    with Shop() as shop:
        start = now()
        shop.buy()
        shop.wait(40 * 86400)

        assert (now() - start).days == 40
        assert shop.rows("orders", "idempotency_keys") == []

    assert (now() - real_start).days == 0


def test_a_slow_card_takes_the_labs_time(shop):
    shop.buy(card="pm_card_slow")

    shop.run()

    assert shop.now == 8


def test_a_savepoint_takes_back_only_its_own_part(shop):
    def work():
        with inventory.begin() as session:
            session.get_one(Stock, "MUG").available = 3
            with suppress(IntegrityError), session.begin_nested():
                session.get_one(Stock, "TEE").available = 4
                session.flush()
                session.add(Stock(sku="POSTER", stocked=1, available=1))

    shop.do(work)

    assert [shop.stock(sku).available for sku in ("MUG", "TEE")] == [3, 10]


def test_a_task_that_crashes_for_ever_is_stopped_and_reported(shop, mutate):
    mutate("tasks.deaths:_count", "deaths.count += 1", "pass")
    shop.crash(before=CARD_TRIED, times=ALWAYS)
    shop.buy()

    with pytest.raises(NeverSettles, match="authorize_card runs again and again"):
        shop.settle()

    assert len(shop.history.story().splitlines()) < 10


def test_a_job_that_never_runs_out_of_work_is_stopped_and_reported(shop, monkeypatch):
    monkeypatch.setattr("steps.orders.refund_states.is_news", lambda session, seen: True)
    order = shop.buy()
    shop.run()
    shop.refund(order)

    with pytest.raises(NeverSettles, match="still finds work"):
        shop.settle()

    assert order.status == "confirmed"


def test_a_request_that_never_ends_is_stopped_and_reported(shop):
    def poll():
        while True:
            with suppress(Exception):
                time.sleep(1)

    with pytest.raises(NeverSettles, match="never ends"):
        shop.do(poll)


def test_a_fault_that_never_happens_is_named_unless_it_was_optional():
    with Shop() as shop:
        shop.fail(PUBLISH)
        shop.crash(after=ORDER_CONFIRMED, if_reached=True)
        shop.buy()
        shop.assert_faults_happened()
        shop.lose_reply(MONEY_RETURNED)
        shop.settle()

        with pytest.raises(AssertionError, match="lose-reply before MONEY_RETURNED"):
            shop.assert_faults_happened()


def test_the_plugin_fails_a_test_whose_fault_never_happened(tmp_path, pytestconfig):
    (tmp_path / "test_idle.py").write_text(
        "import sys\n"
        "from workshop.lab import MONEY_TAKEN\n"
        "assert not {'app', 'tasks', 'steps'} & sys.modules.keys()\n"
        "def test_idle(shop):\n"
        "    shop.crash(after=MONEY_TAKEN)\n"
        "    shop.buy()\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "workshop.lab.fixtures", str(tmp_path)]

    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    assert "1 failed" in done.stdout
    assert "never reached this fault: crash after MONEY_TAKEN" in done.stdout
    assert "accepted, $18.00" in done.stdout


def test_settings_come_from_the_test_and_never_from_the_environment(monkeypatch):
    monkeypatch.setenv("SAGASHOP_HOLD_S", "5")

    with Shop(sweep_interval_s=11) as shop:
        assert (shop.settings.hold_s, shop.settings.sweep_interval_s) == (600, 11)
    with pytest.raises(TypeError, match="no setting hold"):
        Shop(hold=1)


def test_odd_text_stays_text_in_the_story_and_the_diagram(shop):
    odd = "<script>&\x1b\n\N{SNOWMAN}"
    shop.buy()
    shop.send(odd)
    shop.run()

    drawing = ElementTree.fromstring(shop.history.svg(odd, odd))

    assert all(line.isascii() and line.isprintable() for line in shop.history.story().split("\n"))
    assert {each.tag.removeprefix(SVG) for each in drawing.iter()} <= {
        *("svg", "title", "rect", "path", "text")
    }
    assert drawing.find(f"{SVG}title").text == r"<script>&\x1b\n\u2603"
    assert "provider charged $18.00" in [each.text for each in drawing.iter(f"{SVG}text")]


def test_each_frame_shows_the_world_at_that_moment(shop):
    shop.buy()
    shop.lose(MONEY_TAKEN)
    shop.settle()

    frames = json.loads(json.dumps(shop.history.frames()))

    ledgers = {each["text"]: each["databases"]["sandbox"]["sandbox_payments"] for each in frames}
    assert ledgers["1 MUG held"] == []
    assert ledgers["capture_card is lost"][0]["status"] == "authorized"
    assert ledgers["confirmation mailed"][0]["status"] == "captured"


def test_the_example_in_the_docs_passes(shop, pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "lab.md").read_text(encoding="utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)

    names["test_a_crash_after_the_capture_charges_once"](shop)

    assert "crashed" in shop.history.story()
