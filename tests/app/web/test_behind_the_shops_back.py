"""What staff do in the provider's dashboard, and banks do, behind the shop's back."""

from datetime import datetime
from functools import wraps

import pytest

from app.stand_ins.provider import SandboxProvider
from sagalab.runtime.moments import seconds
from tests.app.web.visitor import visit
from workshop.lab import CARD_TRIED, MONEY_TAKEN

CHALLENGED = "pm_card_threeDSecure2Required"
HOUR_S, DAY_S = 3600, 24 * 3600


def read(shop, order):
    return shop.client.get(f"/api/orders/{order.id}").json


def calls_to(shop, monkeypatch, method):
    """The times at which the provider is called so."""
    call, times = getattr(SandboxProvider, method), []

    @wraps(call)
    def counted(*args, **kwargs):
        times.append(shop.now)
        return call(*args, **kwargs)

    monkeypatch.setattr(SandboxProvider, method, counted)
    return times


@pytest.fixture
def paid(shop):
    order = shop.buy()
    shop.run()
    return order


@pytest.mark.parametrize("moment", [{"after": CARD_TRIED}, {"before": MONEY_TAKEN}], ids=str)
def test_an_order_that_staff_capture_in_part_is_cancelled_and_paid_back(shop, moment):
    order = shop.buy()
    shop.stall(**moment, meanwhile=lambda: shop.outside.capture(order, 500, event=False))
    shop.settle()

    assert (order.status, order.reason, shop.paid(order)) == ("cancelled", "not_paid_in_full", 0)
    assert (shop.stock("MUG").available, shop.dead_letters()) == (10, [])
    assert "was not paid in full" in visit(shop.client, f"/orders/{order.id}").text
    shop.assert_books_balance()


def test_an_order_that_staff_capture_in_full_is_confirmed(shop):
    order = shop.buy()
    shop.stall(after=CARD_TRIED, meanwhile=lambda: shop.outside.capture(order))
    shop.settle()

    assert (order.status, shop.paid(order)) == ("confirmed", 1800)


def test_one_that_they_capture_and_wholly_refund_is_not(shop):
    def both():
        shop.outside.capture(order)
        shop.outside.refund(order, 1800)

    order = shop.buy()
    shop.stall(after=CARD_TRIED, meanwhile=both)
    shop.settle()

    assert (order.status, order.reason, shop.paid(order)) == ("cancelled", "not_paid_in_full", 0)


@pytest.mark.parametrize("ending", ["customer_cancelled", "timed_out"])
@pytest.mark.parametrize("refunded", [0, 300])
def test_money_that_staff_captured_goes_back_when_the_order_is_cancelled(shop, ending, refunded):
    with shop.workers("orders").down():
        order = shop.buy()
        shop.run()
        shop.broker.wipe()
        shop.outside.capture(order, event=False)
        if refunded:
            shop.outside.refund(order, refunded, event=False)
        if ending == "timed_out":
            shop.wait(shop.settings.saga_timeout_s)
        else:
            shop.cancel(order)
    shop.settle()

    assert (order.reason, shop.paid(order), shop.dead_letters()) == (ending, 0, [])
    assert read(shop, order)["refunded_cents"] == 1800
    shop.assert_books_balance()


def test_a_person_is_told_if_that_refund_fails(shop):
    def both():
        shop.outside.capture(order, event=False)
        shop.cancel(order)

    order = shop.buy(card="pm_card_refundFail")
    shop.stall(after=CARD_TRIED, meanwhile=both)
    shop.settle()

    assert ["$18.00 failed" in letter.cause for letter in shop.dead_letters()] == [True]


@pytest.mark.parametrize(
    ("status", "answer", "disputed"),
    [("inquiry", 202, 0), ("open", 409, 1800), ("prevented", 409, 1800), ("won", 202, 0)],
)
def test_a_disputed_payment_is_refunded_if_the_provider_allows_it(
    shop, paid, status, answer, disputed
):
    shop.outside.dispute(paid, status)
    shop.run()

    assert (shop.refund(paid), paid.row["disputed_cents"]) == (answer, disputed)
    shop.settle()
    assert shop.paid(paid) == disputed
    shop.assert_books_balance()


def test_an_inquiry_that_becomes_a_chargeback_stops_refunds(shop, paid):
    for status in ("inquiry", "open"):
        shop.outside.dispute(paid, status)
        shop.run()

    assert shop.refund(paid, 500) == 409
    assert sum("is disputed" in alert for alert in shop.alerts) == 2


def test_with_no_webhook_the_shop_finds_each_change_within_the_hour(shop, paid):
    shop.refund(paid, 500)
    shop.wait(20 * DAY_S)

    shop.outside.fail_refund(paid, event=False)
    shop.wait(HOUR_S)
    assert (paid.row["refunded_cents"], len(shop.dead_letters())) == (0, 1)

    shop.outside.refund(paid, 700, event=False)
    shop.wait(HOUR_S)
    assert paid.row["refunded_cents"] == 700

    for status, cents in (("open", 1800), ("won", 0)):
        shop.outside.dispute(paid, status, event=False)
        shop.wait(HOUR_S)
        assert paid.row["disputed_cents"] == cents
    shop.assert_books_balance()


def test_it_reads_every_page_of_the_accounts_refunds(shop, paid, monkeypatch):
    for module in ("app.stand_ins.provider", "steps.payments.review"):
        monkeypatch.setattr(f"{module}.PAGE", 2)
    orders = [shop.buy() for _ in range(5)]
    shop.run()
    for order in orders:
        shop.outside.refund(order, 100, event=False)
        shop.outside.dispute(order, event=False)

    shop.wait(HOUR_S)

    assert {(o.row["refunded_cents"], o.row["disputed_cents"]) for o in orders} == {(100, 1800)}


def test_a_pending_refund_is_read_ever_less_often_and_its_end_is_still_seen(
    shop, paid, monkeypatch
):
    shop.outside.hold_refunds(paid)
    shop.refund(paid, 500)
    reads = calls_to(shop, monkeypatch, "refunds")
    shop.wait(2 * DAY_S)
    assert len([at for at in reads if at > DAY_S]) <= 2

    shop.outside.end_refund(paid, "succeeded", event=False)
    shop.wait(HOUR_S)
    assert paid.row["refunded_cents"] == 500


def test_an_amount_that_the_provider_refuses_ends_the_order_at_once(shop, monkeypatch):
    monkeypatch.setattr(SandboxProvider, "amounts", range(2000, 9000))
    opened = calls_to(shop, monkeypatch, "create")
    order = shop.buy()
    shop.run()

    assert (order.status, order.reason, len(opened)) == ("cancelled", "amount_refused", 1)
    assert "does not take this amount" in visit(shop.client, f"/orders/{order.id}").text


@pytest.mark.parametrize("event", [True, False], ids=["webhook", "no webhook"])
def test_a_customer_who_passes_the_challenge_before_the_deadline_gets_the_order(shop, event):
    order = shop.buy(card=CHALLENGED)
    shop.run()
    deadline = datetime.fromisoformat(read(shop, order)["next_action"]["expires_at"])
    shop.wait(seconds(deadline.strftime("%Y-%m-%d %H:%M:%S.%f")) - (1 if event else 30))

    assert shop.outside.approve(order, read(shop, order)["next_action"]["url"], event)
    shop.settle()
    assert order.status == "confirmed"


def test_nobody_is_sent_to_the_bank_once_the_hold_is_over(shop):
    order = shop.buy(card=CHALLENGED)
    shop.run()
    with shop.workers("orders").down():  # so the sweep has not cancelled it yet
        shop.wait(shop.settings.hold_s)
        assert read(shop, order)["next_action"] is None
    shop.wait(shop.settings.sweep_interval_s)

    assert (order.reason, shop.outside.payment(order)["status"]) == ("timed_out", "cancelled")


def test_an_event_about_an_order_that_a_restore_has_lost_gets_200_and_an_alert(shop):
    backup, order = shop.backup(), shop.buy()
    shop.run()
    shop.restore(backup, "orders")

    assert shop.outside.webhook(order, "refund.created") == 200
    assert ["which is unknown" in alert for alert in shop.alerts] == [True]
