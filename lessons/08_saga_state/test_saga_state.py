import pytest

from workshop.course.marks import red_before
from workshop.lab import ALWAYS, MAIL_SENT, ORDER_CONFIRMED, STOCK_RETURNED

DECLINED = "pm_card_visa_chargeDeclined"


@red_before("the cancelled order was confirmed")
def test_a_duplicate_cannot_revive_a_cancelled_order(shop):
    shop.fail(ORDER_CONFIRMED)
    order = shop.buy("MUG")
    shop.settle()
    ending, mails = order.status, shop.mails(order)

    shop.redeliver_everything()
    shop.settle()

    assert (order.status, shop.mails(order)) == (ending, mails), "the cancelled order was confirmed"
    shop.assert_books_balance()


@red_before("a confirmed order was undone")
def test_a_late_failure_cannot_undo_a_confirmed_order(shop):
    shop.fail(MAIL_SENT)
    order = shop.buy("MUG")
    shop.settle()

    assert (order.status, shop.paid(order)) == ("confirmed", 1800), "a confirmed order was undone"


@red_before("it says cancelled while it still has the mug")
def test_an_order_is_cancelled_only_when_both_undos_are_done(shop):
    shop.fail(STOCK_RETURNED, times=ALWAYS)
    order = shop.buy("MUG", card=DECLINED)
    shop.run()
    shop.redeliver_everything()
    shop.run()

    assert order.status == "pending", "it says cancelled while it still has the mug"


@red_before("it says cancelled before payments has reported")
@pytest.mark.parametrize("units", [1, 11], ids=["declined", "sold out"])
def test_an_order_waits_for_the_payments_undo_whatever_its_reason(shop, units):
    with shop.workers("orders").down():
        order = shop.buy("MUG", quantity=units, card=DECLINED)
        shop.run()
    with shop.workers("payments").down():
        shop.run()

        assert order.status == "pending", "it says cancelled before payments has reported"


def test_a_decline_still_ends_cancelled(shop):
    order = shop.buy("MUG", card=DECLINED)
    shop.settle()

    assert (order.status, order.reason) == ("cancelled", "card_declined")
    shop.assert_books_balance()


def test_a_redelivered_confirmation_still_reaches_the_mail(shop):
    shop.crash(after=ORDER_CONFIRMED)
    order = shop.buy("MUG")
    shop.settle()

    assert order.status == "confirmed"
    assert shop.mails(order), "the customer was never told"
