import pytest

from workshop.course.marks import red_before
from workshop.lab import CARD_TRIED, PUBLISH
from workshop.lab.outside import APPROVED, FAILED

CARD = "pm_card_threeDSecure2Required"
NOT_WAITING = "the order did not wait for its customer"


def bank_page(shop, order):
    """Where the shop tells its customer to go, if anywhere."""
    action = shop.client.get(f"/api/orders/{order.id}").json["next_action"]
    return action and action["url"]


def challenged(shop):
    """Buy a mug. Gives the order, and the bank's page to which its customer is sent."""
    order = shop.buy("MUG", card=CARD)
    shop.run()
    assert order.status == "pending", f"{NOT_WAITING}: it is {order.status}"
    page = bank_page(shop, order)
    assert page, "the order waits, but does not say where its customer has to go"
    return order, page


@red_before(NOT_WAITING)
def test_an_order_waits_for_its_customer_and_a_webhook_wakes_it(shop):
    order, page = challenged(shop)
    shop.wait(20)

    shop.outside.approve(order, page)
    shop.wait(5)

    assert order.status == "confirmed", "five seconds after its webhook, the order has not gone on"
    assert not bank_page(shop, order), "the order is confirmed, and still offers the bank's page"
    shop.assert_books_balance()


@red_before(NOT_WAITING)
def test_a_failed_challenge_is_a_decline(shop):
    order, page = challenged(shop)

    shop.outside.fail(order, page)
    shop.wait(5)

    assert order.reason == "card_declined", "the bank said no, and the order is not cancelled"
    shop.assert_books_balance()


@red_before(NOT_WAITING)
def test_a_slow_customer_is_asked_once_and_needs_no_webhook(shop):
    order, page = challenged(shop)
    shop.wait(150)

    assert shop.outside.approve(order, page, event=False), "the challenge was started again"
    shop.settle()

    assert order.status == "confirmed", "without a webhook, the order never went on"
    shop.assert_books_balance()


@red_before(NOT_WAITING)
def test_a_worker_that_dies_after_the_bank_has_asked_does_not_ask_again(shop):
    shop.crash(after=CARD_TRIED)

    challenged(shop)

    assert len(shop.calls(CARD_TRIED)) == 1, "the challenge was started again"


@red_before(NOT_WAITING)
@pytest.mark.parametrize("stale", [APPROVED, FAILED], ids=["says approved", "says failed"])
def test_an_event_is_not_believed(shop, stale):
    order, page = challenged(shop)

    assert shop.outside.webhook(order, stale) == 200, "the handler failed on an old event"
    shop.wait(5)

    assert order.status == "pending", "an event decided, and not the payment"
    assert bank_page(shop, order) == page, "an old event closed the customer's challenge"
    shop.outside.approve(order, page)
    shop.wait(5)
    assert order.status == "confirmed", "after an old event, the true one did not wake the order"


@red_before(NOT_WAITING)
def test_an_event_that_got_its_200_is_not_lost(shop):
    order, page = challenged(shop)
    shop.outside.approve(order, page, event=False)

    with shop.broker.down():
        status = shop.outside.webhook(order, APPROVED)
    shop.wait(5)

    assert status == 200, "the event was refused, though it could have been stored"
    assert order.status == "confirmed", "the event was answered, and then forgotten"


@red_before(NOT_WAITING)
def test_an_event_that_comes_before_our_own_commit_still_counts(shop):
    order = shop.buy("MUG", card=CARD)

    def customer_is_quick():
        assert shop.outside.approve(order), NOT_WAITING

    shop.stall(after=CARD_TRIED, meanwhile=customer_is_quick)
    shop.wait(5)

    assert order.status == "confirmed", "the event came early, and was dropped"


@red_before(NOT_WAITING)
def test_a_customer_who_walks_away_costs_nothing(shop):
    order, page = challenged(shop)
    shop.wait(50)
    assert len(shop.calls(PUBLISH)) <= 5, "the order keeps the workers busy while it waits"
    shop.settle()

    assert order.reason == "timed_out", (
        f"an abandoned order ended as {order.reason or order.status}"
    )
    assert shop.stock("MUG").available == 10, "the abandoned order kept its mug"
    assert not shop.outside.approve(order, page), "the payment of a cancelled order is still open"
    assert shop.outside.webhook(order, APPROVED) == 200, "the handler failed on a late event"
    shop.settle()
    shop.assert_books_balance()


def test_a_card_that_needs_no_challenge_is_paid_as_before(shop):
    order = shop.buy("MUG")
    shop.run()
    shop.outside.webhook(order, APPROVED)
    shop.settle()

    assert shop.statement(order) == ["authorized", "captured"], "the card was not paid just once"
    assert len(shop.mails(order)) == 1, "a late event sent the confirmation again"
