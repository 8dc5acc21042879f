from sagalab import Fault
from workshop.course.marks import red_before
from workshop.lab import MONEY_RETURNED

TWO_DAYS = 2 * 24 * 3600


def paid_order(shop):
    """Two mugs, for $36.00."""
    order = shop.buy("MUG", 2)
    shop.run()
    return order


def assert_refunded(shop, order, cents):
    back = 3600 - shop.paid(order)
    assert back <= cents, f"the card was refunded twice: {back} cents, not {cents}"
    assert back == cents, f"the card got {back} cents back, not {cents}"
    assert order.row["refunded_cents"] == cents, "the refund was paid, and never finished"
    shop.assert_books_balance()


@red_before("refunded twice")
def test_a_refund_whose_reply_is_lost_is_paid_once(shop):
    order = paid_order(shop)
    shop.lose_reply(MONEY_RETURNED)

    shop.refund(order, 500)
    shop.settle()

    assert_refunded(shop, order, 500)


@red_before("refunded twice")
def test_a_refund_that_is_retried_after_its_key_is_forgotten_is_paid_once(shop):
    order = paid_order(shop)
    shop.lose_reply(MONEY_RETURNED)
    shop.refund(order, 500)
    shop.run()

    with shop.workers("payments").down():
        shop.scheduler.skip(TWO_DAYS)
    shop.settle()

    assert_refunded(shop, order, 500)


@red_before("refunded twice")
def test_a_refund_whose_key_answers_500_from_now_on_still_finishes(shop):
    order = paid_order(shop)
    shop.at_call(Fault.STORE_ERROR, MONEY_RETURNED, if_reached=True)
    shop.crash(after=MONEY_RETURNED)

    shop.refund(order, 500)
    shop.wait(300)

    assert_refunded(shop, order, 500)


@red_before("refunded twice")
def test_a_call_that_lands_after_its_own_retry_is_not_a_second_refund(shop):
    order = paid_order(shop)
    shop.at_call(Fault.LAND_LAST, MONEY_RETURNED)

    shop.refund(order, 500)
    shop.settle()

    assert_refunded(shop, order, 500)


@red_before("more than was paid")
def test_two_refunds_never_add_up_to_more_than_was_paid(shop):
    order = paid_order(shop)

    statuses = [shop.refund(order, 2000), shop.refund(order, 2000), shop.refund(order)]
    shop.settle()

    assert statuses[1] == 409, "the shop promised to refund more than was paid"
    assert statuses == [202, 409, 202]
    assert_refunded(shop, order, 3600)


def test_two_refunds_of_the_same_amount_are_both_paid(shop):
    another = shop.buy("TEE", 2)
    order = paid_order(shop)
    shop.refund(another)  # which must not count against this order

    shop.refund(order, 500, restock={"MUG": 1})
    shop.refund(order, 500)
    shop.settle()

    assert_refunded(shop, order, 1000)
    assert (order.status, shop.stock("MUG").available) == ("confirmed", 9)
    assert len(shop.mails(order)) == 3


def test_a_refund_that_fails_later_is_parked_and_can_be_made_again(shop):
    order = paid_order(shop)
    shop.refund(order)
    shop.run()

    shop.outside.fail_refund(order)
    shop.run()

    assert [letter.order_id for letter in shop.dead_letters()] == [order.id]
    assert shop.refund(order) == 202, "a refund that failed still counts against the order"
    shop.run()
    assert_refunded(shop, order, 3600)


def test_what_happens_at_the_provider_counts_too(shop):
    order = paid_order(shop)

    shop.outside.refund(order, 3000)
    shop.run()
    assert shop.refund(order, 601) == 409, "a refund made at the provider was not counted"
    shop.outside.dispute(order)
    shop.run()
    assert shop.refund(order, 1) == 409, "money that is disputed was refunded as well"

    assert_refunded(shop, order, 3000)
