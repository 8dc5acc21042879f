import json

import pytest
from amqp.exceptions import MessageNacked
from celery import Celery

from steps.clock import from_now, now
from steps.orders.models import OutboxRow, orders
from workshop.course.marks import red_before
from workshop.lab import CARD_TRIED, PUBLISH

BAD_ROWS = {  # each raises another kind of error
    "no signature": {"not": "a signature"},
    "endless countdown": {"task": "orders.complete", "options": {"countdown": 1e18}},
    "odd time": {"task": "orders.complete", "options": {"eta": 7}},
}


def send_again(shop, task, order, **quantities):
    """As the sweep does, so that it counts as a repeat."""
    sale = {"total_cents": order.body["total_cents"], "payment_method": "pm_card_visa"}
    shop.send(task, {"id": order.id, "quantities": quantities, "resent": True, **sale})
    shop.run()


@red_before("it is still killing workers")
def test_a_task_that_keeps_killing_its_worker_is_parked(shop):
    shop.crash(before=CARD_TRIED, times=6)
    order = shop.buy("MUG")
    shop.wait(8 * 60)

    assert not shop.calls(CARD_TRIED), "after six deaths, it is still killing workers"
    assert [letter.order_id for letter in shop.dead_letters()] == [order.id], "it was not parked"


@red_before("the good order is stuck behind the bad row")
@pytest.mark.parametrize("payload", BAD_ROWS.values(), ids=BAD_ROWS)
def test_a_row_that_can_never_be_published_holds_up_nobody(shop, payload):
    with shop.app.app_context(), orders.begin() as session:
        session.add(OutboxRow(order_id="broken", payload=payload))
    shop.scheduler.tell("lab", f"the outbox gets a bad row: {json.dumps(payload)}", "fault")
    with shop.broker.down():
        order = shop.buy("MUG")
    shop.wait(10)

    assert order.status == "confirmed", "the good order is stuck behind the bad row"
    assert [letter.order_id for letter in shop.dead_letters()] == ["broken"], "it was not parked"


def test_a_broker_that_keeps_failing_is_no_rows_fault(shop):
    shop.fail(PUBLISH, times=10)
    order = shop.buy("MUG")
    shop.wait(30)

    assert shop.dead_letters() == [], "a good row was parked"
    assert order.status == "confirmed"


def test_a_full_queue_is_no_rows_fault(shop, monkeypatch):
    send_task, full_until = Celery.send_task, from_now(10)

    def send_unless_full(celery, name, *args, **options):
        if name == "inventory.hold_stock" and now() < full_until:
            raise MessageNacked  # which is how RabbitMQ says so
        return send_task(celery, name, *args, **options)

    monkeypatch.setattr(Celery, "send_task", send_unless_full)
    order = shop.buy("MUG")
    shop.wait(20)

    assert shop.dead_letters() == [], "a good row was parked because its queue was full"
    assert order.status == "confirmed"


def test_a_task_that_only_raises_is_not_taken_for_a_killer(shop):
    with shop.provider.down():
        order = shop.buy("MUG")
        shop.wait(200)
        assert shop.dead_letters() == [], "an error was counted as a death"
    shop.settle()

    assert order.status == "confirmed"


def test_a_worker_that_dies_twice_by_bad_luck_parks_nothing(shop):
    shop.crash(before=CARD_TRIED, times=2)
    order = shop.buy("MUG")
    shop.settle()

    assert shop.dead_letters() == [], "two deaths were enough to park a task"
    assert order.status == "confirmed", "the order did not go on after its second death"
    shop.assert_books_balance()


def test_the_deaths_of_two_orders_are_not_added_up(shop):
    shop.crash(before=CARD_TRIED, times=6)
    both = [shop.buy("MUG"), shop.buy("TEE")]
    shop.run()

    assert shop.dead_letters() == [], "an order that died three times was parked"
    shop.settle()
    assert [order.status for order in both] == ["confirmed"] * 2


def test_a_task_that_comes_back_each_time_is_never_parked(shop):
    sold, refused = shop.buy("MUG"), shop.buy("POSTER", quantity=2)
    shop.run()
    for _ in range(6):
        send_again(shop, "inventory.hold_stock", sold, MUG=1)
        send_again(shop, "inventory.hold_stock", refused, POSTER=2)

    assert shop.dead_letters() == [], "a success or a refusal was counted as a death"


@red_before("the count of deaths is gone")
def test_no_other_task_or_order_clears_a_killers_count(shop):
    healthy = shop.buy("TEE")
    shop.run()
    shop.crash(before=CARD_TRIED, times=8)
    killer = shop.buy("MUG")
    shop.run()

    send_again(shop, "payments.authorize_card", healthy, TEE=1)
    send_again(shop, "payments.undo_payment", killer, MUG=1)

    counted = [row["order_id"] for row in shop.rows("payments", "payments_deaths") if row["count"]]
    assert counted == [killer.id], "the count of deaths is gone"
