"""Failures that real shops have met, each on the finished app. See docs/failure-modes.md."""

import os
import time
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from amqp.exceptions import MessageNacked

from sagalab.faults import Fault
from steps.orders.models import OutboxRow, orders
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
    STOCK_RETURNED,
    STOCK_TAKEN,
    TRANSACTION,
    WRITE,
)

DECLINED = "pm_card_visa_chargeDeclined"
PAID_ONCE = ["authorized", "captured"]
MINUTE, HOUR, DAY = 60, 3600, 86400


@pytest.fixture
def shop(shop):
    """Whatever else a test claims, the books balance at its end."""
    yield shop
    shop.assert_books_balance()


def sent(shop, task):
    return sum(each.content.name == task for each in shop.scheduler.sent)


def test_thirty_posts_with_one_key_are_one_order(shop):
    replies = []
    for point in ({"before": TRANSACTION}, {"after": ORDER_SAVED}, {"after": PUBLISH}):
        shop.stall(**point, meanwhile=lambda: replies.append(shop.buy(key="click")))
    while len(replies) < 30:
        replies.append(shop.buy(key="click"))

    shop.settle()

    [order] = shop.orders()
    assert {(reply.http_status, reply.id) for reply in replies} == {(202, order.id)}
    assert shop.statement() == PAID_ONCE


def test_of_twenty_buyers_of_the_last_unit_only_one_is_charged(shop):
    buyers = [shop.buy("POSTER", email=f"buyer{number}@example.com") for number in range(20)]

    shop.settle()

    assert [buyer.reason for buyer in buyers] == [None] + 19 * ["out_of_stock"]
    assert shop.statement() == PAID_ONCE


def test_an_order_taken_while_the_broker_is_down_ships_when_it_is_back(shop):
    with shop.broker.down():
        order = shop.buy()
        shop.wait(30)
    shop.wait(1)

    assert (order.http_status, order.status) == (202, "confirmed")


@pytest.mark.parametrize(
    "last", [ORDER_SAVED, STOCK_TAKEN, CARD_TRIED, MONEY_TAKEN, ORDER_CONFIRMED]
)
def test_an_order_ships_though_the_broker_loses_everything(shop, last):
    def wipe_after_the_next_publish():
        shop.stall(after=PUBLISH, meanwhile=shop.broker.wipe)

    shop.stall(after=last, meanwhile=wipe_after_the_next_publish)
    order = shop.buy()
    shop.run()
    assert not shop.mails(order)

    shop.settle()

    assert (order.status, len(shop.mails(order))) == ("confirmed", 1)


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("effect", [STOCK_TAKEN, CARD_TRIED, MONEY_TAKEN, ORDER_CONFIRMED])
def test_a_worker_killed_in_mid_task_charges_once(shop, side, effect):
    shop.crash(**{side: effect})
    order = shop.buy()

    shop.run()

    assert (order.status, shop.statement()) == ("confirmed", PAID_ONCE)


def test_a_task_that_always_kills_its_worker_is_parked_while_other_orders_go_on(shop):
    shop.crash(before=MONEY_RETURNED, times=ALWAYS)
    poisoned, other = shop.buy(card=DECLINED), shop.buy()

    shop.wait(10 * MINUTE)

    assert [letter.order_id for letter in shop.dead_letters()] == [poisoned.id]
    assert len(shop.calls(MONEY_RETURNED)) <= 5
    assert (other.status, bool(shop.alerts)) == ("confirmed", True)


@pytest.mark.parametrize("service", ["orders", "inventory", "payments"])
def test_an_order_finishes_after_a_database_has_been_away(shop, service):
    order = shop.buy()
    with shop.database(service).down():
        shop.wait(3 * MINUTE)
        assert order.status == "pending"

    shop.settle()

    assert order.status == "confirmed"


@pytest.mark.parametrize("shop_settings", [{"publish_after_commit": False}])
def test_a_second_relay_that_overtakes_the_first_publishes_nothing_twice(shop):
    order = shop.buy()
    shop.race(before=PUBLISH, meanwhile=lambda: shop.wait(5))

    shop.settle()

    assert (order.status, sent(shop, "hold_stock")) == ("confirmed", 1)


def test_a_second_sweep_that_overtakes_the_first_sends_nothing_twice(shop):
    shop.lose(STOCK_TAKEN)
    order = shop.buy()
    shop.wait(59)
    shop.race(before=WRITE, meanwhile=lambda: shop.wait(15))

    shop.settle()

    assert (order.status, sent(shop, "hold_stock")) == ("confirmed", 2)


def test_an_hour_without_workers_ends_in_no_storm_of_resends(shop):
    order = shop.buy()
    with ExitStack() as stack:
        for queue in ("orders", "inventory", "payments"):
            stack.enter_context(shop.workers(queue).down())
        shop.wait(HOUR)

    shop.settle()

    assert order.status != "pending"
    assert sent(shop, "hold_stock") <= 2


def test_a_service_that_stays_away_is_sent_ever_fewer_repeats(shop):
    shop.buy()
    with shop.workers("inventory").down():
        shop.wait(14 * MINUTE)

        assert sent(shop, "hold_stock") == 5  # after 0, 1, 3, 7 and 11 minutes

    shop.settle()


def add_outbox_row(shop, **values):
    with shop.app.app_context(), orders.begin() as session:
        session.add(OutboxRow(**values))


def test_an_outbox_row_that_appears_with_a_lower_id_is_still_published(shop):
    order = shop.buy()
    shop.wait(5)
    payload = shop.under_test.celery.signature("orders.purge")
    add_outbox_row(shop, id=-1, order_id=order.id, payload=payload)

    shop.wait(5)

    assert sent(shop, "purge") == 1


def test_an_outbox_row_that_cannot_be_published_is_parked_alone(shop):
    add_outbox_row(shop, order_id="broken", payload={"not": "a message"})
    with shop.broker.down():
        order = shop.buy()

    shop.wait(10)

    assert [letter.order_id for letter in shop.dead_letters()] == ["broken"]
    assert order.status == "confirmed"


def test_a_broker_outage_uses_up_no_outbox_rows_attempts(shop):
    shop.fail(PUBLISH, times=20)
    order = shop.buy()

    shop.wait(30)

    assert {row["attempts"] for row in shop.rows("orders", "outbox")} == {0}
    assert (order.status, shop.dead_letters()) == ("confirmed", [])


@pytest.mark.parametrize("effect", [CARD_TRIED, MONEY_TAKEN])
def test_a_lost_reply_from_the_provider_is_one_charge(shop, effect):
    shop.lose_reply(effect)
    order = shop.buy()

    shop.settle()

    assert (order.status, shop.statement()) == ("confirmed", PAID_ONCE)


def test_a_commit_that_is_lost_after_the_charge_is_one_charge(shop):
    shop.stall(after=MONEY_TAKEN, meanwhile=lambda: shop.fail(COMMIT))
    order = shop.buy()

    shop.settle()

    assert (order.status, shop.statement()) == ("confirmed", PAID_ONCE)


@pytest.mark.parametrize("effect", [CARD_TRIED, MONEY_TAKEN])
@pytest.mark.parametrize("fault", [Fault.FAIL, Fault.LAND_LATE, Fault.LAND_LAST])
def test_an_unclear_answer_is_retried_and_never_taken_for_a_decline(shop, fault, effect):
    shop.at_call(fault, effect, times=7)
    order = shop.buy()

    shop.settle()

    assert (order.status, shop.statement()) == ("confirmed", PAID_ONCE)


def test_an_authorization_that_succeeds_after_the_deadline_is_voided(shop):
    def time_out_before_the_undo_is_heard():
        with shop.workers("payments").down():
            shop.wait(16 * MINUTE)

    shop.stall(before=CARD_TRIED, meanwhile=time_out_before_the_undo_is_heard)
    order = shop.buy()

    shop.settle()

    assert (order.reason, shop.statement()) == ("timed_out", ["authorized", "voided"])


@pytest.mark.parametrize(
    ("point", "answer", "status"),
    [
        ({"after": CARD_TRIED}, 202, "cancelled"),
        ({"before": MONEY_TAKEN}, 409, "confirmed"),
        ({"after": MONEY_TAKEN}, 409, "confirmed"),
    ],
)
def test_a_cancel_that_races_the_last_steps_wins_or_loses_wholly(shop, point, answer, status):
    order, answers = shop.buy(), []
    shop.stall(**point, meanwhile=lambda: answers.append(shop.cancel(order)))

    shop.settle()

    assert (answers, order.status) == ([answer], status)


def test_a_deadline_that_passes_during_the_capture_undoes_nothing(shop):
    shop.delay(MONEY_TAKEN, times=ALWAYS)
    order = shop.buy()

    shop.settle()

    assert (order.status, shop.statement()) == ("confirmed", PAID_ONCE)
    assert any("past its deadline" in alert for alert in shop.alerts)


@pytest.mark.parametrize("step", [STOCK_TAKEN, CARD_TRIED])
def test_an_undo_that_arrives_before_its_step_leaks_nothing(shop, step):
    shop.delay(step)
    order = shop.buy()
    shop.run()
    shop.cancel(order)

    shop.wait(21 * MINUTE)

    assert (order.status, shop.statement()) == ("cancelled", [])
    assert shop.stock("MUG").available == 10


def test_an_undo_that_arrives_twice_restocks_once(shop):
    shop.duplicate(STOCK_RETURNED)
    order = shop.buy(card=DECLINED)
    shop.run()

    shop.redeliver_everything()
    shop.settle()

    assert (order.status, shop.stock("MUG").available) == ("cancelled", 10)


def test_a_hold_that_expires_just_before_its_commit_captures_nothing(shop):
    def let_the_hold_run_out():
        with shop.workers("inventory").down():
            shop.wait(shop.settings.hold_s)

    shop.stall(after=CARD_TRIED, meanwhile=let_the_hold_run_out)
    order = shop.buy()

    shop.settle()

    assert (order.reason, shop.statement()) == ("timed_out", ["authorized", "voided"])


@pytest.mark.parametrize("fault", ["lose", "delay"])
def test_a_refusal_that_is_lost_or_late_is_made_good_by_the_sweep(shop, fault):
    order = shop.buy(card=DECLINED)
    shop.stall(after=CARD_TRIED, meanwhile=lambda: getattr(shop, fault)(COMMIT))
    shop.run()
    assert order.status == "pending"

    shop.wait(2 * MINUTE)

    assert (order.reason, shop.stock("MUG").available) == ("card_declined", 10)
    shop.settle()


def test_an_undo_that_keeps_failing_holds_back_no_other_and_stays_in_sight(shop):
    order = shop.buy(card="pm_card_voidFail")
    shop.stall(after=CARD_TRIED, meanwhile=lambda: shop.cancel(order))

    shop.settle()

    assert (order.status, shop.stock("MUG").available) == ("pending", 10)
    assert [letter.order_id for letter in shop.dead_letters()] == [order.id]
    assert shop.alerts


def test_mail_that_fails_after_the_pivot_goes_later_and_undoes_nothing(shop):
    with shop.mail.down():
        order = shop.buy()
        shop.wait(30 * MINUTE)
        assert (order.status, shop.mails()) == ("confirmed", [])
    shop.crash(after=MAIL_SENT)

    shop.settle()

    first, second = shop.mails(order)
    assert first.message_id == second.message_id


def test_the_purge_keeps_the_key_of_an_unfinished_order(shop):
    finished = shop.buy(key="finished")
    shop.run()
    with shop.workers("payments").down():
        unfinished = shop.buy(key="unfinished")
        shop.wait(31 * DAY)

        assert shop.buy(key="unfinished").id == unfinished.id
        assert finished.id not in {
            row["order_id"] for row in shop.rows("orders", "idempotency_keys")
        }
        assert {row["aggregateid"] for row in shop.rows("orders", "outbox")} == {unfinished.id}
        shop.broker.wipe()

    shop.settle()


def test_a_full_queue_uses_up_no_rows_attempts(shop, monkeypatch):
    def nack(_row):
        raise MessageNacked

    monkeypatch.setattr("tasks.outbox._publish", nack)
    shop.buy()
    shop.wait(10)

    assert [row["attempts"] for row in shop.rows("orders", "outbox")] == [0]


@pytest.mark.parametrize("arguments", [[], [{"id": "abc"}], ["text"], [{}, 1, 2]])
def test_a_message_of_an_unknown_shape_is_a_dead_letter(shop, arguments):
    shop.send("payments.capture_card", *arguments)
    order = shop.buy()

    shop.settle()

    assert [letter.task for letter in shop.dead_letters()] == ["payments.capture_card"]
    assert order.status == "confirmed"


@pytest.mark.parametrize("hours", [-11, 14])
def test_a_process_in_another_time_zone_keeps_the_same_deadlines(shop, hours):
    if not hasattr(time, "tzset"):
        pytest.skip("this system cannot change a running process's time zone")
    shop.lose(STOCK_TAKEN)
    shop.buy()
    try:
        with patch.dict(os.environ, TZ=f"LAB{-hours:+}"):
            time.tzset()
            shop.settle()
    finally:
        time.tzset()

    assert shop.calls(STOCK_TAKEN) == [shop.settings.resend_after_s]
