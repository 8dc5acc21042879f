from workshop.course.marks import red_before
from workshop.lab.effects import MONEY_TAKEN

AN_HOUR = 3600
CHALLENGED = "pm_card_threeDSecure2Required"


def restore(shop, backup, *databases):
    """An hour after the backup. Returns what is left for a person, by order."""
    shop.scheduler.skip(AN_HOUR)
    shop.restore(backup, *databases)
    shop.broker.wipe()
    return shop.reconcile()


def bought(shop, *what, **options):
    order = shop.buy(*what, **options)
    shop.run()
    return order


@red_before("was paid, and is now cancelled")
def test_an_order_that_was_paid_after_the_backup_is_confirmed(shop):
    order = bought(shop, card=CHALLENGED)
    backup = shop.backup()
    shop.outside.approve(order)
    shop.run()

    restore(shop, backup, "orders")
    shop.settle()

    assert order.status == "confirmed", f"the order was paid, and is now {order.status}"
    shop.assert_books_balance()


@red_before("has forgotten a refund")
def test_a_forgotten_refund_is_recorded_and_not_paid_again(shop):
    order = bought(shop, "MUG", 2)
    backup = shop.backup()
    shop.refund(order, 500, {"MUG": 1})
    shop.run()

    restore(shop, backup, "orders")

    assert order.row["refunded_cents"] == 500, "the shop has forgotten a refund of $5.00"
    shop.settle()
    assert shop.paid(order) == 3100, "the refund was paid again"
    shop.assert_books_balance()


@red_before("available, not 9")
def test_inventory_makes_a_forgotten_sale_and_its_return_again(shop):
    backup = shop.backup()
    order = bought(shop, "MUG", 2)
    shop.refund(order, 500, {"MUG": 1})
    shop.run()

    restore(shop, backup, "inventory", "payments")

    available = shop.stock("MUG").available
    assert available == 9, f"two mugs were sold and one returned: {available} available, not 9"
    shop.assert_books_balance()


@red_before("refunded with nobody asked")
def test_a_lost_order_that_was_paid_is_left_to_a_person(shop):
    backup = shop.backup()
    order = bought(shop)

    left = restore(shop, backup, "orders", "payments")

    assert shop.paid(order) == 1800, "its mug may have left, and it was refunded with nobody asked"
    assert shop.stock("MUG").available == 9, "its mug may have left, and is on sale again"
    assert order.id in left, "nobody is told of the lost order"
    assert shop.rows("payments", "payments"), "payments does not know its payment"


@red_before("is on sale again")
def test_a_lost_order_that_a_person_has_refunded_is_written_off(shop):
    backup = shop.backup()
    order = bought(shop)
    shop.outside.refund(order, 1800, event=False)

    left = restore(shop, backup, "orders")

    assert shop.stock("MUG").available == 9, "its mug may have left, and is on sale again"
    assert not left, f"nothing needs a person, and this is left: {left}"


def test_a_lost_order_that_was_never_paid_gives_back_its_stock_and_its_authorization(shop):
    backup = shop.backup()
    with shop.workers("orders").down():
        order = bought(shop)
        left = restore(shop, backup, "orders")

    assert shop.held(order) == 0, "money is still set aside for a lost order"
    assert shop.stock("MUG").available == 10, "a mug is still kept for a lost order"
    assert not left, f"nothing needs a person, and this is left: {left}"


@red_before("goes on as if it had not been")
def test_an_order_that_was_cancelled_after_the_backup_is_cancelled_again(shop):
    order = bought(shop, card=CHALLENGED)
    backup = shop.backup()
    shop.cancel(order)
    shop.run()
    shop.restore(backup, "orders")

    shop.reconcile()
    shop.run()

    assert order.status == "cancelled", "the order was cancelled, and goes on as if it had not been"
    shop.assert_books_balance()


@red_before("was never counted as sold")
def test_an_approved_order_whose_sale_inventory_has_forgotten_takes_its_stock(shop):
    backup = shop.backup()

    def meanwhile():
        shop.restore(backup, "inventory")
        shop.reconcile()

    shop.race(before=MONEY_TAKEN, meanwhile=meanwhile)
    order = bought(shop)
    shop.settle()

    assert order.status == "confirmed", f"a good order ended {order.status}"
    assert shop.stock("MUG").sold == 1, "its mug was never counted as sold"


def test_an_order_that_was_paid_in_part_is_not_confirmed(shop):
    with shop.workers("orders").down():
        order = bought(shop)
        shop.outside.capture(order, 500, event=False)

        shop.reconcile()

    assert order.status == "pending", "the card paid $5.00 of $18.00, and the order is confirmed"


def test_an_order_on_its_way_is_left_to_its_saga(shop):
    order = bought(shop, card=CHALLENGED)

    assert not shop.reconcile(), "nothing is wrong, and a person is asked"
    shop.outside.approve(order)
    shop.settle()

    assert order.status == "confirmed", f"a good order ended {order.status}"
    shop.assert_books_balance()
