"""Money that goes back after an order is confirmed."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from workshop.lab.scenarios.base import INTERRUPTIONS, RACES, ShopScenario
from workshop.lab.scenarios.customers import buys

if TYPE_CHECKING:
    from workshop.lab.shop import Purchase, Shop


def refunds_one_of_two_mugs(shop: Shop) -> None:
    """With only part refunded and restocked, a repeat of either would succeed."""
    _asks(shop, _paid_order(shop, refunded=500), 500, "one", {"MUG": 1})


def two_refund_most_of_it(shop: Shop) -> None:
    order = _paid_order(shop, refunded=2000)
    shop.together(*(partial(_asks, shop, order, 2000, key) for key in ("one", "two")))


def refund_is_sent_back(shop: Shop) -> None:
    order = _paid_order(shop, refunded=0)
    with shop.expected.prelude():
        shop.refund(order, 500, key="one")
        shop.run()
    shop.expected.refund_fails = True
    shop.outside.fail_refund(order, event=False)
    _posts(shop, order, "refund.failed")


def is_refunded_and_disputed_at_the_provider(shop: Shop) -> None:
    order = _paid_order(shop, refunded=700)
    shop.outside.refund(order, 700, event=False)
    shop.outside.dispute(order, event=False)
    _posts(shop, order, "charge.dispute.created")


def _paid_order(shop: Shop, refunded: int) -> Purchase:
    shop.expected.refunded = refunded
    with shop.expected.prelude():
        order = buys(shop, {"MUG": 2})
        shop.wait(5)
    return order


def _asks(
    shop: Shop, order: Purchase, cents: int, key: str, restock: dict[str, int] | None = None
) -> None:
    """An operator with no answer asks again with the same key."""
    for pause_s in _pauses(shop):
        if pause_s:
            shop.wait(pause_s)
        if shop.refund(order, cents, restock, key) in (202, 409):
            return


def _posts(shop: Shop, order: Purchase, kind: str) -> None:
    """The provider posts an event until it is acknowledged."""
    for pause_s in _pauses(shop):
        if pause_s:
            shop.wait(pause_s)
        if shop.outside.webhook(order, kind) == 200:
            return


def _pauses(shop: Shop) -> tuple[float, ...]:
    return 0, 0, shop.under_test.outage_s, shop.under_test.outage_s


def _has_refunds(shop: Shop) -> bool:
    return "refunds" in shop.app.blueprints


_scenario = partial(
    ShopScenario,
    interruptions=tuple(each for each in INTERRUPTIONS if each.name != "cancel"),
    possible=_has_refunds,
    ends=("confirmed",),
)

SCENARIOS = (
    _scenario("refund", refunds_one_of_two_mugs, label="A partial refund, with a restock"),
    _scenario("two-refunds", two_refund_most_of_it, label="Two refunds at once", faults=RACES),
    _scenario("refund-fails", refund_is_sent_back, label="A refund fails later"),
    _scenario(
        "disputed",
        is_refunded_and_disputed_at_the_provider,
        label="A refund and a dispute at the provider",
        faults=("lose", "delay", "duplicate", "crash", "overlap"),
    ),
)
