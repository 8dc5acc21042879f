from workshop.course.marks import red_before
from workshop.lab import CARD_TRIED, MAIL_SENT, ORDER_CONFIRMED, STOCK_RETURNED

DECLINED = "pm_card_visa_chargeDeclined"


@red_before("the order is still pending")
def test_a_worker_that_dies_before_the_charge_loses_nothing(shop):
    shop.crash(before=CARD_TRIED)
    order = shop.buy("MUG")
    shop.settle()

    assert order.status == "confirmed", "the order is still pending"
    assert shop.stock("MUG").sold == 1, "the stock was taken again"
    shop.assert_books_balance()


@red_before("the undo died with its worker")
def test_a_worker_that_dies_before_an_undo_loses_nothing(shop):
    shop.crash(before=STOCK_RETURNED, whole_worker=True)
    order = shop.buy("MUG", card=DECLINED)
    shop.settle()

    assert shop.stock("MUG").available == 10, "the undo died with its worker"
    assert (order.status, order.reason) == ("cancelled", "card_declined")
    shop.assert_books_balance()


@red_before("another service's worker charged the card")
def test_each_step_waits_for_its_own_service(shop):
    with shop.workers("payments").down():
        order = shop.buy("MUG")
        shop.run()
        assert shop.paid(order) == 0, "another service's worker charged the card"
        assert shop.stock("MUG").available == 9
    shop.settle()

    assert order.status == "confirmed"
    shop.assert_books_balance()


def test_only_the_steps_that_succeeded_are_undone(shop):
    shop.buy("POSTER")
    shop.settle()
    too_late = shop.buy("POSTER")
    shop.settle()
    shop.fail(ORDER_CONFIRMED)
    shop.buy("MUG")
    shop.settle()

    assert too_late.reason == "out_of_stock"
    shop.assert_books_balance()


def test_a_mail_that_fails_leaves_the_order_paid_for(shop):
    shop.fail(MAIL_SENT)
    order = shop.buy("MUG")
    shop.settle()

    assert (order.status, shop.paid(order)) == ("confirmed", 1800)
