import pytest

from steps.outcomes import Reason, Refused
from workshop.course.marks import red_before
from workshop.lab import MONEY_RETURNED, MONEY_TAKEN, ORDER_CONFIRMED


@red_before("a paid order was undone")
def test_a_paid_order_is_finished_however_long_that_takes(shop, monkeypatch):
    monkeypatch.setattr(shop.settings, "saga_timeout_s", 30)  # sooner than any re-send
    shop.lose(ORDER_CONFIRMED)
    order = shop.buy("MUG")
    shop.settle()

    assert order.status != "cancelled", "a paid order was undone"
    assert order.status == "confirmed", "the sweep does not push it forward"
    shop.assert_books_balance()


@red_before("the cancel was accepted after the money was taken")
def test_once_the_money_is_taken_it_is_too_late_to_cancel(shop):
    answers = []
    order = shop.buy("MUG")
    shop.stall(after=MONEY_TAKEN, meanwhile=lambda: answers.append(shop.cancel(order)))
    shop.settle()

    assert answers == [409], "the cancel was accepted after the money was taken"
    assert order.status == "confirmed"
    shop.assert_books_balance()


@red_before("money was taken for an order that could still be cancelled")
def test_a_cancel_just_before_the_point_of_no_return_stops_the_capture(shop):
    with shop.workers("orders").down():
        order = shop.buy("MUG")
        shop.run()
        shop.lose(MONEY_RETURNED)
        assert shop.cancel(order) == 202
    shop.settle()

    taken = "captured" in shop.statement(order)
    assert not taken, "money was taken for an order that could still be cancelled"
    assert order.status == "cancelled"
    shop.assert_books_balance()


@red_before("the customer was never told")
def test_the_mail_goes_out_after_a_long_outage(shop):
    with shop.mail.down():
        order = shop.buy("MUG")
        shop.wait(5 * 60)
        assert order.status == "confirmed"
    shop.settle()

    assert shop.mails(order), "the customer was never told"
    shop.assert_books_balance()


def test_a_refused_capture_still_undoes_the_order(shop):
    order = shop.buy("MUG", card="pm_card_captureFail")
    shop.settle()

    assert (order.status, order.reason) == ("cancelled", "card_declined")
    shop.assert_books_balance()


@pytest.mark.parametrize("reason", [Reason.AMOUNT_REFUSED, Reason.TIMED_OUT])
def test_a_capture_that_is_refused_for_another_reason_does_too(shop, monkeypatch, reason):
    def refuse(order):
        raise Refused(reason)

    monkeypatch.setattr("steps.payments.card.capture", refuse)
    order = shop.buy("MUG")
    shop.wait(10)

    assert order.reason == reason, f"a capture was refused as {reason}, and nothing is undone"


def test_a_good_order_is_mailed_at_once(shop):
    order = shop.buy("MUG")
    shop.wait(5)

    assert len(shop.mails(order)) == 1
