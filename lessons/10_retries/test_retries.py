import pytest
from celery import signature

from steps.inventory import stock
from workshop.course.marks import red_before
from workshop.lab import ALWAYS, CARD_TRIED, ORDER_CONFIRMED, PUBLISH

DECLINED = "pm_card_visa_chargeDeclined"


@red_before("a blip cancelled the order")
def test_a_blip_at_the_provider_is_over_in_seconds(shop):
    shop.fail(CARD_TRIED)
    order = shop.buy("MUG")
    shop.wait(10)

    assert order.status != "cancelled", "a blip cancelled the order"
    assert order.status == "confirmed", "the step was not tried again"
    shop.assert_books_balance()


@red_before("an error of an unknown kind was taken for final")
@pytest.mark.parametrize("error", [RuntimeError, ValueError, KeyError, OSError])
def test_an_error_that_nobody_foresaw_is_a_passing_one(shop, monkeypatch, error):
    move = stock.move

    def fail_once(*_):
        monkeypatch.setattr(stock, "move", move)
        raise error("a library has an error of its own")

    monkeypatch.setattr(stock, "move", fail_once)
    order = shop.buy("MUG")
    shop.wait(10)

    assert order.status == "confirmed", "an error of an unknown kind was taken for final"


@red_before("expected 5 tries")
def test_the_waits_between_tries_grow_and_the_tries_end(shop, monkeypatch):
    monkeypatch.setattr(shop.settings, "resend_after_s", 600)  # so that the sweep stays out of it
    shop.fail(CARD_TRIED, times=ALWAYS)
    firsts, lasts = [], []
    for earlier in range(4):  # since any one wait may be short by chance
        shop.buy("MUG")
        shop.wait(50)
        tries = shop.calls(CARD_TRIED)[5 * earlier :]
        assert len(tries) == 5, f"expected 5 tries, not {len(tries)}"
        firsts.append(tries[1] - tries[0])
        lasts.append(round(tries[4] - tries[3], 3))

    assert sum(lasts) > 1.5 * sum(firsts), "the waits do not grow"
    assert len(set(lasts)) > 1, "every order waits just as long, so all would come back at once"


@red_before("an outage cancelled the order")
def test_a_long_outage_needs_no_operator(shop):
    with shop.provider.down():
        order = shop.buy("MUG")
        shop.wait(150)
        assert shop.dead_letters() == [], "an outage was left for a person to mend"
    shop.settle()

    assert order.status == "confirmed", "an outage cancelled the order"
    shop.assert_books_balance()


@red_before("a step that succeeded was treated as failed")
def test_a_broker_blip_between_two_steps_does_not_cancel_the_order(shop):
    order = shop.buy("MUG")
    shop.fail(PUBLISH)
    shop.settle()

    assert order.status == "confirmed", "a step that succeeded was treated as failed"
    shop.assert_books_balance()


@red_before("money is owed, and nothing is parked")
def test_money_that_cannot_be_given_back_is_parked_for_a_person(shop):
    with shop.workers("payments").down():
        both = [shop.buy("MUG", card=card) for card in ("pm_card_refundFail", "pm_card_voidFail")]
        shop.run()
    shop.fail(ORDER_CONFIRMED, times=ALWAYS, if_reached=True)
    with shop.workers("inventory").down():
        shop.wait(20 * 60)

    (owed,) = [order for order in both if shop.paid(order) + shop.held(order)]
    parked = [letter.order_id for letter in shop.dead_letters()]
    assert parked == [owed.id], "money is owed, and nothing is parked"
    assert owed.status == "pending"


@red_before("the malformed message was dropped")
def test_a_malformed_message_is_parked_at_once(shop):
    with shop.app.app_context():
        signature("orders.send_confirmation").delay({"not": "an order"})
    shop.run()

    assert len(shop.dead_letters()) == 1, "the malformed message was dropped"


@red_before("the malformed message was dropped")
def test_a_parked_message_holds_up_no_other_task_of_its_order(shop):
    with shop.workers("inventory").down():
        order = shop.buy("MUG")
        shop.send("orders.send_confirmation", {"id": order.id})
        shop.wait(5)
    shop.wait(5)

    assert len(shop.dead_letters()) == 1, "the malformed message was dropped"
    assert order.status == "confirmed", "one dead letter has stopped the order's good messages"


def test_a_decline_is_an_answer_and_is_not_retried(shop):
    order = shop.buy("MUG", card=DECLINED)
    shop.wait(50)

    assert (order.status, order.reason) == ("cancelled", "card_declined")
    assert len(shop.calls(CARD_TRIED)) == 1
    assert shop.dead_letters() == []
