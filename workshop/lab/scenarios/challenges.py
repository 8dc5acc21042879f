"""A card whose bank asks for the customer, and webhooks that come twice, early, late or never."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from sagalab import Interruption, Option
from workshop.lab.scenarios.base import INTERRUPTIONS, ShopScenario, is_within
from workshop.lab.scenarios.customers import answered, buys

if TYPE_CHECKING:
    from workshop.lab.shop import Purchase, Shop

CARD = "pm_card_threeDSecure2Required"
LOOKS_AFTER_S = (0, 20, 100, 200)  # how long the customer waits before each look at the order


def is_asked_and_approves(shop: Shop) -> None:
    """Faults are tried until the customer is asked. The next scenario has the rest."""
    with shop.expected.prelude():
        order = buys(shop, card=CARD)
    shop.run()
    with shop.expected.prelude():
        for pause_s in LOOKS_AFTER_S:
            shop.wait(pause_s)
            if order.status == "pending" and (page := shop.outside.bank_page(order)):
                shop.outside.approve(order, page)
                shop.run()


def approves(shop: Shop) -> None:
    shop.outside.approve(_at_the_bank(shop))


def fails(shop: Shop) -> None:
    shop.expected.causes.add("card_declined")
    shop.outside.fail(_at_the_bank(shop))


def approves_and_no_event_comes(shop: Shop) -> None:
    shop.outside.approve(_at_the_bank(shop), event=False)


def walks_away(shop: Shop) -> None:
    _at_the_bank(shop)
    with shop.expected.prelude():
        shop.wait(shop.settings.deadline_s - 1)


def _at_the_bank(shop: Shop) -> Purchase:
    with shop.expected.prelude():
        order = buys(shop, card=CARD)
        shop.run()
    return order


def _was_challenged(shop: Shop) -> bool:
    return any(shop.outside.payment(order).get("challenge") for order in answered(shop))


def _is_open(shop: Shop) -> bool:
    return _was_challenged(shop) and shop.outside.payment(answered(shop)[0])["status"] == "new"


def _approves_now(shop: Shop) -> None:
    shop.outside.approve(answered(shop)[0])
    shop.run()


def _stale_events(shop: Shop) -> None:
    for kind in ("payment_failed", "amount_capturable_updated"):
        shop.outside.webhook(answered(shop)[0], f"payment_intent.{kind}")
    shop.run()


def _has_webhooks(shop: Shop) -> bool:
    return "webhooks" in shop.app.blueprints


def _within(places: tuple[str, ...], option: Option) -> bool:
    """Other scenarios try the rest of the saga. The outside world may still act anywhere."""
    return is_within(places, option) or option.step.fault in ("approve", "stale-events")


EVENTS = (
    Interruption["Shop"]("approve", "the customer approves at the bank", _approves_now, _is_open),
    Interruption["Shop"]("stale-events", "old webhooks arrive", _stale_events, _was_challenged),
)
_scenario = partial(ShopScenario, interruptions=(*INTERRUPTIONS, *EVENTS), possible=_has_webhooks)

SCENARIOS = (
    _scenario(
        "challenged",
        is_asked_and_approves,
        label="The bank asks for the customer",
        ends=("confirmed",),
    ),
    _scenario(
        "challenge-passed",
        approves,
        label="A challenge is passed",
        ends=("confirmed",),
        tries=partial(_within, ("webhook", "hold_stock.deliver", "authorize_card")),
    ),
    _scenario(
        "challenge-failed",
        fails,
        label="A challenge is failed",
        ends=("card_declined",),
        tries=partial(_within, ("hold_stock.deliver", "authorize_card")),
    ),
    _scenario(
        "no-webhook",
        approves_and_no_event_comes,
        label="A challenge is passed, and no webhook comes",
        ends=("confirmed",),
        faults=("lose", "delay", "stale-events"),
    ),
    _scenario(
        "challenge-abandoned",
        walks_away,
        label="The customer walks away",
        ends=("timed_out",),
        tries=partial(_within, ("undo_payment",)),
    ),
)
