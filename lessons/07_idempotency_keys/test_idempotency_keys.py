import pytest

from workshop.course.marks import red_before
from workshop.lab import ORDER_SAVED, TRANSACTION


@pytest.fixture
def keep_keys_for(shop, monkeypatch):
    return lambda minutes: monkeypatch.setattr(shop.settings, "key_retention_days", minutes / 1440)


@red_before("two orders were made")
def test_a_double_click_makes_one_order(shop):
    first = shop.buy("MUG", key="click")
    shop.run()
    second = shop.buy("MUG", key="click")
    shop.settle()

    assert len(shop.orders()) == 1, "two orders were made"
    assert (first.replayed, second.replayed) == (False, True)
    assert second.body == first.body, "the second reply is not the first one again"
    shop.assert_books_balance()


@red_before("both requests made an order")
def test_two_requests_at_the_same_moment_make_one_order(shop):
    shop.stall(before=TRANSACTION, meanwhile=lambda: shop.buy("MUG", key="click"))
    order = shop.buy("MUG", key="click")
    shop.settle()

    assert len(shop.orders()) == 1, "both requests made an order"
    assert order.http_status in (202, 409)


@red_before("the retry made a second order")
def test_a_retry_after_the_web_process_died_finds_its_order(shop):
    shop.crash(after=ORDER_SAVED)
    shop.buy("MUG", key="click")
    retry = shop.buy("MUG", key="click")
    shop.settle()

    assert len(shop.orders()) == 1, "the retry made a second order"
    assert (retry.http_status, retry.status) == (202, "confirmed")


@red_before("the key was accepted for something else")
def test_a_key_cannot_be_used_for_a_different_request(shop):
    shop.buy("MUG", key="click")
    other = shop.buy("TEE", key="click")

    assert other.http_status == 422, "the key was accepted for something else"
    assert len(shop.orders()) == 1


@red_before("the key was forgotten too soon")
@pytest.mark.parametrize("card", ["pm_card_visa", "pm_card_visa_chargeDeclined"])
def test_a_key_is_kept_for_as_long_as_promised_and_no_longer(shop, keep_keys_for, card):
    keep_keys_for(minutes=10)
    shop.buy("MUG", card=card, key="click")

    shop.wait(8 * 60)
    assert shop.buy("MUG", card=card, key="click").replayed, "the key was forgotten too soon"
    shop.wait(4 * 60)
    assert not shop.buy("MUG", card=card, key="click").replayed, "the key was never purged"


@red_before("the key of an unfinished order is gone")
def test_an_unfinished_order_keeps_its_key(shop, keep_keys_for):
    keep_keys_for(minutes=1)
    with shop.workers("inventory").down():
        shop.buy("MUG", key="click")
        shop.wait(4 * 60)

        assert shop.buy("MUG", key="click").replayed, "the key of an unfinished order is gone"


@red_before("the repeat got another order")
def test_each_of_a_customers_keys_keeps_its_own_reply(shop):
    first = shop.buy("MUG", key="monday")
    shop.buy("MUG", key="tuesday")

    assert shop.buy("MUG", key="monday").id == first.id, "the repeat got another order"


def test_two_customers_can_use_the_same_key(shop):
    shop.buy("MUG", key="1", email="one@example.com")
    other = shop.buy("MUG", key="1", email="two@example.com")

    assert len(shop.orders()) == 2
    again = shop.buy("MUG", key="1", email="one@example.com")
    assert again.id != other.id, "a repeat was given someone else's order"


def test_an_unfinished_order_keeps_no_other_orders_key(shop, keep_keys_for):
    keep_keys_for(minutes=1)
    shop.buy("MUG", key="finished")
    shop.wait(5)
    with shop.workers("inventory").down():
        shop.buy("TEE", key="waiting")
        shop.buy("TEE", key="finished", email="another@example.com")
        shop.wait(3 * 60)

        assert not shop.buy("MUG", key="finished").replayed, "the key was never purged"


def test_a_rejected_request_does_not_use_up_its_key(shop):
    assert shop.buy("NO-SUCH-THING", key="click").http_status == 422
    assert shop.buy("MUG", key="click").http_status == 202
