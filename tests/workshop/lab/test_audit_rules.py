"""Each rule of the audit, broken on purpose behind the shop's back."""

import pytest
from sqlalchemy import text

from app.audit import Damage
from steps.database import db
from workshop.lab import ALWAYS, CARD_TRIED, ORDER_CONFIRMED
from workshop.lab.scenarios import CANCEL_IGNORED, WRONGLY_CANCELLED, judge

DECLINED = "pm_card_visa_chargeDeclined"
PAYMENT = (
    "INSERT INTO sandbox_payments (id, order_id, amount_cents, status, refunded_cents, created_at) "
    "VALUES ('pi_extra', {}, 1800, '{}', 0, '2030-01-07 12:00:00.000000')"
)
ITS_ORDER = "(SELECT order_id FROM sandbox_payments)"

CASES = {
    Damage.CHARGED_TWICE: [("pm_card_visa", "sandbox", PAYMENT.format(ITS_ORDER, "captured"))],
    Damage.NOT_PAID: [
        ("pm_card_visa", "sandbox", "UPDATE sandbox_payments SET refunded_cents = 1"),
        ("pm_card_visa", "sandbox", "DELETE FROM sandbox_payments"),
    ],
    Damage.PAID_FOR_NOTHING: [
        (DECLINED, "sandbox", "UPDATE sandbox_payments SET status = 'captured'"),
        (DECLINED, "sandbox", PAYMENT.format("'nobody'", "captured")),
    ],
    Damage.MONEY_HELD: [
        ("pm_card_visa", "sandbox", PAYMENT.format(ITS_ORDER, "authorized")),
        (DECLINED, "sandbox", "UPDATE sandbox_payments SET status = 'authorized'"),
        (DECLINED, "sandbox", PAYMENT.format("'nobody'", "authorized")),
    ],
    Damage.STOCK_LEAKED: [
        (DECLINED, "inventory", "UPDATE stock SET available = 9, reserved = 1 WHERE sku = 'MUG'"),
        ("pm_card_visa", "inventory", "UPDATE stock SET available = 8, sold = 2 WHERE sku = 'MUG'"),
        ("pm_card_visa", "inventory", "UPDATE stock SET available = 9, sold = 1 WHERE sku = 'TEE'"),
    ],
    Damage.OVERSOLD: [
        ("pm_card_visa", "inventory", "UPDATE stock SET available = stocked, sold = 0"),
    ],
    Damage.MISCOUNTED: [
        ("pm_card_visa", "inventory", "UPDATE stock SET available = 11 WHERE sku = 'TEE'"),
        (DECLINED, "inventory", "UPDATE stock SET available = -1, stocked = -1 WHERE sku = 'TEE'"),
    ],
    Damage.REFUNDED_TOO_MUCH: [
        ("pm_card_visa", "sandbox", "UPDATE sandbox_payments SET refunded_cents = 501")
    ],
    Damage.NOT_REFUNDED: [
        ("pm_card_visa", "sandbox", "UPDATE sandbox_payments SET refunded_cents = 499")
    ],
    Damage.STUCK: [(DECLINED, "orders", "UPDATE orders SET status = 'pending'")],
    Damage.NOT_MAILED: [("pm_card_visa", "orders", "UPDATE orders SET mailed_at = NULL")],
    Damage.WRONGLY_MAILED: [(DECLINED, "orders", "UPDATE orders SET mailed_at = created_at")],
    Damage.INCONSISTENT: [
        ("pm_card_visa", "orders", "UPDATE order_lines SET price_cents = 1"),
        ("pm_card_visa", "orders", "UPDATE sagas SET state = 'STARTED'"),
        (DECLINED, "orders", "UPDATE sagas SET state = 'COMPLETED'"),
        ("pm_card_visa", "inventory", "UPDATE holds SET state = 'released'"),
        (DECLINED, "inventory", "UPDATE holds SET state = 'held'"),
        ("pm_card_visa", "inventory", """UPDATE holds SET quantities = '{"TEE": 1}'"""),
        ("pm_card_visa", "sandbox", "UPDATE sandbox_payments SET amount_cents = 1801"),
    ],
    Damage.ORDERED_TWICE: [
        (
            DECLINED,
            "orders",
            "INSERT INTO orders (id, email, key, payment_method, total_cents, status, created_at) "
            "SELECT 'duplicate', email, key, payment_method, 0, status, created_at "
            "FROM orders",
        )
    ],
}


def tamper(shop, database, sql):
    with shop.app.app_context(), db.engines[database].begin() as connection:
        connection.execute(text(sql.replace(":", r"\:")))


@pytest.mark.parametrize("kind", Damage)
def test_the_audit_finds_each_kind_of_damage_and_calls_it_nothing_else(shop, kind):
    for card, database, sql in CASES[kind]:
        shop.reset()
        order = shop.buy(card=card)
        if kind in (Damage.REFUNDED_TOO_MUCH, Damage.NOT_REFUNDED):
            shop.run()
            shop.refund(order, 500)
        shop.settle()
        shop.assert_books_balance()

        tamper(shop, database, sql)

        assert [finding.damage for finding in shop.findings()] == [kind], sql
        with pytest.raises(AssertionError, match="The books do not balance"):
            shop.assert_books_balance()


def test_an_order_within_its_deadline_is_not_stuck(shop):
    order = shop.buy()

    assert order.status == "pending"
    shop.assert_books_balance()


def test_a_parked_order_passes_the_audit_but_not_the_explorer(shop):
    shop.crash(before=ORDER_CONFIRMED, times=ALWAYS)
    shop.buy()
    shop.settle()

    shop.assert_books_balance()
    assert [kind for kind, _ in judge(shop)] == ["stuck"]


@pytest.mark.parametrize("reason", ["out_of_stock", "customer_cancelled", "timed_out"])
def test_the_explorer_wants_a_cause_for_every_cancelled_order(shop, reason):
    shop.buy(card=DECLINED)
    shop.settle()
    assert not list(judge(shop))

    for table in ("orders", "sagas"):
        tamper(shop, "orders", f"UPDATE {table} SET reason = '{reason}'")

    assert [kind for kind, _ in judge(shop)] == [WRONGLY_CANCELLED]


def test_the_explorer_takes_no_good_card_for_declined(shop):
    shop.buy(card=DECLINED)
    shop.settle()

    tamper(shop, "orders", "UPDATE orders SET payment_method = 'pm_card_visa'")

    assert [kind for kind, _ in judge(shop)] == [WRONGLY_CANCELLED]


def test_the_explorer_holds_the_shop_to_an_accepted_cancel(shop, mutate):
    mutate(
        "app.cancel:cancel_order",
        "        compensate(session, book.snapshot(order), Reason.CUSTOMER_CANCELLED)\n",
        "        return True\n",
    )
    order = shop.buy()
    shop.stall(after=CARD_TRIED, meanwhile=lambda: shop.cancel(order))
    shop.settle()

    assert [kind for kind, _ in judge(shop)] == [CANCEL_IGNORED]


def test_the_explorer_looks_in_the_mailbox_and_not_only_at_the_order(shop):
    shop.buy()
    shop.settle()

    tamper(shop, "sandbox", "DELETE FROM sandbox_mail")

    assert [kind for kind, _ in judge(shop)] == ["not mailed"]
