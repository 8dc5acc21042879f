from workshop.course.marks import red_before
from workshop.lab import CARD_TRIED, MONEY_TAKEN

PAST_THE_HOLD = 11 * 60


@red_before("the card was charged, and then refunded")
def test_a_customer_who_cancels_in_time_is_never_charged(shop):
    def the_customer_cancels():
        shop.cancel(order)
        shop.run()

    order = shop.buy("MUG")
    shop.stall(after=CARD_TRIED, meanwhile=the_customer_cancels)
    shop.settle()

    assert order.status == "cancelled", "the order was not cancelled"
    assert "captured" not in shop.statement(order), "the card was charged, and then refunded"
    shop.assert_books_balance()


@red_before("the stock waits for the orders service")
def test_a_hold_that_is_not_committed_expires_with_no_help_from_orders(shop):
    with shop.workers("orders").down(), shop.workers("payments").down():
        shop.buy("MUG")
        shop.wait(PAST_THE_HOLD - 2 * 60)
        assert shop.stock("MUG").available == 9, "the hold ended too soon"
        shop.wait(2 * 60)
        assert shop.stock("MUG").available == 10, "the stock waits for the orders service"
    shop.settle()

    shop.assert_books_balance()


@red_before("the poster was never freed for the second buyer")
def test_an_expired_hold_is_neither_sold_nor_paid_for(shop):
    with shop.workers("payments").down():
        slow = shop.buy("POSTER")
        shop.wait(PAST_THE_HOLD)
        assert shop.stock("POSTER").available, "the poster was never freed for the second buyer"
        quick = shop.buy("POSTER")
        shop.run()
    shop.run()  # no time passes, or the retries that follow a mistake would fill the story

    assert "captured" not in shop.statement(slow), "an order whose hold had expired was charged"
    assert quick.reason != "out_of_stock", "an expired hold took the second buyer's poster"
    shop.settle()
    assert quick.status == "confirmed", "the second buyer did not get the poster"
    assert (slow.status, slow.reason) == ("cancelled", "timed_out"), "the late order went on"
    shop.assert_books_balance()


def test_with_only_orders_down_the_stock_stays_sold_and_the_order_waits(shop):
    with shop.workers("orders").down():
        order = shop.buy("MUG")
        shop.wait(PAST_THE_HOLD)
        assert shop.stock("MUG").sold == 1, "a committed hold expired"
        assert order.status == "pending"
    shop.settle()

    assert order.status == "confirmed"
    shop.assert_books_balance()


def test_stock_that_was_sold_does_not_expire(shop):
    sold = shop.buy("MUG")
    shop.run()
    shop.wait(PAST_THE_HOLD - 60)
    with shop.workers("payments").down():
        shop.buy("MUG")
        shop.wait(2 * 60)
    shop.settle()

    assert sold.status == "confirmed"
    assert shop.stock("MUG").sold == 2, "a mug that was sold went back on the shelf"
    shop.assert_books_balance()


def test_a_cancel_just_after_the_money_is_taken_leaves_the_books_balanced(shop):
    order = shop.buy("MUG")
    shop.stall(after=MONEY_TAKEN, meanwhile=lambda: shop.cancel(order))
    shop.wait(10)

    assert order.status == "confirmed" or not shop.paid(order), "the cancel left the money taken"
    shop.settle()
    shop.assert_books_balance()
