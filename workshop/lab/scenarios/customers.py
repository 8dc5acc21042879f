"""What customers do, in any scenario."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workshop.lab.shop import Purchase, Shop

USUAL_CARD = "pm_card_visa"
OUTAGES_SAT_OUT = 6  # each fault can spoil one attempt: five of the search, and one of the scenario


def buys(
    shop: Shop,
    items: str | Mapping[str, int] = "MUG",
    who: str = "customer",
    key: str | None = None,
    card: str = USUAL_CARD,
) -> Purchase:
    """A customer with no answer asks again with the same key: at once, and after any outage."""
    email = f"{who}@example.com"
    attempt = partial(shop.buy, items, card=card, key=key or f"{who}-1", email=email)
    for pause_s in (0, 0, *[shop.under_test.outage_s] * OUTAGES_SAT_OUT):
        if pause_s:
            shop.wait(pause_s)
        if (purchase := attempt()).http_status == 202:
            return purchase
    shop.expected.turned_away.append(email)
    return purchase


def buys_with(card: str, shop: Shop) -> None:
    """The provider treats the usual card as this one, so all scenarios send the same messages."""
    shop.scheduler.facts["card"] = card
    buys(shop)


def has_bought_before(shop: Shop, items: str | Mapping[str, int] = "MUG") -> None:
    """With nothing sold, putting stock back twice would be refused, and so do no damage."""
    with shop.expected.prelude():
        buys(shop, items, who="earlier")
        shop.wait(5)


def answered(shop: Shop) -> list[Purchase]:
    return [each for each in shop.purchases if each.http_status == 202]
