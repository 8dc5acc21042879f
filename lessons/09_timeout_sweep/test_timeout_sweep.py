from sqlalchemy import func, select

from steps.orders.models import OutboxRow, orders
from workshop.course.marks import red_before
from workshop.lab import CARD_TRIED, MAIL_SENT, STOCK_RETURNED

DECLINED = "pm_card_visa_chargeDeclined"


@red_before("the order is still pending")
def test_an_order_whose_message_is_lost_is_still_confirmed(shop):
    shop.lose(CARD_TRIED)
    order = shop.buy("MUG")
    shop.settle()

    assert order.status != "pending", "the order is still pending"
    assert order.status == "confirmed", "a good order was given up on, and never sent again"
    shop.assert_books_balance()


@red_before("the mug never came back")
def test_a_lost_undo_is_sent_again(shop):
    shop.lose(STOCK_RETURNED)
    order = shop.buy("MUG", card=DECLINED)
    shop.settle()

    assert shop.stock("MUG").available == 10, "the mug never came back"
    assert (order.status, order.reason) == ("cancelled", "card_declined")


@red_before("the stock is still taken after the deadline")
def test_an_order_that_cannot_finish_gives_its_stock_back_at_the_deadline(shop):
    with shop.workers("payments").down():
        order = shop.buy("MUG")
        shop.wait(16 * 60)
        assert shop.stock("MUG").available == 10, "the stock is still taken after the deadline"
    shop.settle()

    assert (order.status, order.reason) == ("cancelled", "timed_out")
    shop.assert_books_balance()


@red_before("the undos were given up on")
def test_undos_are_sent_again_even_after_the_deadline(shop):
    with shop.database("inventory").down():
        order = shop.buy("MUG")
        shop.wait(17 * 60)
    shop.broker.wipe()
    shop.settle()

    assert order.status == "cancelled", "the undos were given up on"
    shop.assert_books_balance()


@red_before("never got to this order")
def test_sagas_with_nothing_left_to_send_do_not_fill_the_batch(shop, monkeypatch):
    monkeypatch.setattr("tasks.sweep.BATCH", 2, raising=False)
    shop.fail(MAIL_SENT, times=2)
    shop.buy("TEE")
    shop.buy("TEE")
    shop.wait(5)
    shop.lose(STOCK_RETURNED)
    order = shop.buy("MUG", card=DECLINED)
    shop.settle()

    assert order.status == "cancelled", (
        "the sweep never got to this order, behind two unmailed ones"
    )


@red_before("never got to this order")
def test_sagas_that_wait_for_their_undos_do_not_fill_the_batch(shop, monkeypatch):
    monkeypatch.setattr("tasks.sweep.BATCH", 2, raising=False)
    monkeypatch.setattr(shop.settings, "saga_timeout_s", 30)
    with shop.workers("payments").down():
        for _ in range(2):
            shop.buy("TEE")
        shop.wait(40)
        shop.buy("MUG")
        shop.wait(90)

        assert shop.stock("MUG").available == 10, "the sweep never got to this order in time"


@red_before("never sent again")
def test_a_saga_that_does_not_fit_into_one_batch_is_sent_in_the_next(shop, monkeypatch):
    monkeypatch.setattr("tasks.sweep.BATCH", 2, raising=False)
    with shop.workers("inventory").down():
        three = [shop.buy("MUG") for _ in range(3)]
        shop.wait(5)
        shop.broker.wipe()
    shop.wait(100)

    assert [each.status for each in three] == ["confirmed"] * 3, "an order was never sent again"


def test_undos_that_wait_past_the_deadline_are_not_sent_again_at_every_sweep(shop):
    with shop.workers("payments").down():
        shop.buy("MUG")
        shop.wait(16 * 60)
        before = len(shop.rows("orders", "outbox"))
        shop.wait(5 * 60)
        sent = len(shop.rows("orders", "outbox")) - before

    assert sent <= 12, f"its two undos were sent {sent} times in five minutes"


def test_a_waiting_order_is_not_sent_again_at_every_sweep(shop):
    with shop.workers("inventory").down():
        order = shop.buy("MUG")
        shop.wait(5 * 60)
    with shop.app.app_context(), orders.read() as session:
        sent = session.scalar(select(func.count(OutboxRow.id)))
    shop.settle()

    assert sent <= 6, f"its chain was sent {sent} times in five minutes"
    assert order.status == "confirmed"
