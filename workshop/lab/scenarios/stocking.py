"""Staff who change the stock while a sale is under way."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from sagalab import Interruption
from workshop.lab.scenarios.base import ShopScenario, has_jobs
from workshop.lab.scenarios.customers import buys, has_bought_before

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

SKU = "MUG"
BESIDE = ("overtake", "next-request")


def two_deliveries_beside_a_sale(shop: Shop) -> None:
    _a_sale_is_waiting(shop)
    shop.together(*(partial(_delivers, shop, quantity) for quantity in (5, 3)))


def two_counts_beside_a_sale(shop: Shop) -> None:
    """Both counters began at one version, so only one of them may be believed."""
    _a_sale_is_waiting(shop)
    seen = shop.stock(SKU)
    counts = (partial(_counts, shop, seen.available, seen.version, short) for short in (2, 3))
    shop.together(*counts)


def buys_what_is_on_its_way(shop: Shop) -> None:
    shop.expected.causes.add("out_of_stock")
    with shop.expected.prelude():
        buys(shop, {"POSTER": 2})


def _delivery_and_duplicates(shop: Shop) -> None:
    """One copy of a step has been refused, and the next would not be."""
    shop.restock("POSTER", 5)
    shop.redeliver_everything()
    shop.run()


def _a_sale_is_waiting(shop: Shop) -> None:
    has_bought_before(shop)
    with shop.expected.prelude():
        buys(shop)
    shop.expected.stocked[SKU] = shop.stock(SKU).stocked


def _delivers(shop: Shop, quantity: int) -> None:
    _enters(shop, partial(shop.restock, SKU, quantity), quantity)


def _counts(shop: Shop, available: int, version: int, short: int) -> None:
    from steps.inventory.shelf import StaleCount  # only now, since it imports the app

    try:
        _enters(shop, partial(shop.recount, SKU, available - short, version), -short)
    except StaleCount:
        shop.scheduler.tell("web", "the count is refused as stale", "event")


def _enters(shop: Shop, change: Callable[[], None], units: int) -> None:
    change()
    shop.expected.stocked[SKU] += units


RESTOCKED = Interruption["Shop"](
    "restocked", "stock comes in, and every message arrives again", _delivery_and_duplicates
)

SCENARIOS = (
    ShopScenario(
        "restock",
        two_deliveries_beside_a_sale,
        label="Two deliveries beside a sale",
        ends=("confirmed",) * 2,
        faults=BESIDE,
    ),
    ShopScenario(
        "recount",
        two_counts_beside_a_sale,
        label="Two counts beside a sale",
        ends=("confirmed",) * 2,
        faults=BESIDE,
    ),
    ShopScenario(
        "refused-then-restocked",
        buys_what_is_on_its_way,
        (RESTOCKED,),
        partial(has_jobs, "orders"),
        label="A delivery just after a refusal",
        ends=("out_of_stock",),
        faults=(RESTOCKED.name,),
    ),
)
