"""What the explorer tries on the shop."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workshop.lab.judge import (
    CANCEL_IGNORED,
    DECLINED_CARD,
    UNCAPTURABLE_CARD,
    WRONGLY_CANCELLED,
    judge,
)
from workshop.lab.scenarios import (
    cancelling,
    challenges,
    checkouts,
    dashboard,
    deadlines,
    mishaps,
    refunds,
    restores,
    stocking,
)
from workshop.lab.scenarios.base import INTERRUPTIONS, ShopScenario, can_cancel, cancels
from workshop.lab.scenarios.cancelling import buys_and_cancels
from workshop.lab.scenarios.checkouts import buys_too_many, two_buy_the_last
from workshop.lab.scenarios.customers import buys, buys_with

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

__all__ = [
    "CANCEL_IGNORED",
    "DECLINED_CARD",
    "INTERRUPTIONS",
    "SCENARIOS",
    "UNCAPTURABLE_CARD",
    "WRONGLY_CANCELLED",
    "ShopScenario",
    "buys",
    "buys_and_cancels",
    "buys_too_many",
    "buys_with",
    "can_cancel",
    "cancels",
    "judge",
    "open_shop",
    "two_buy_the_last",
]

SCENARIOS: tuple[ShopScenario, ...] = (
    *checkouts.SCENARIOS,
    *cancelling.SCENARIOS,
    *mishaps.SCENARIOS,
    *deadlines.SCENARIOS,
    *stocking.SCENARIOS,
    *challenges.SCENARIOS,
    *refunds.SCENARIOS,
    *dashboard.SCENARIOS,
    *restores.SCENARIOS,
)


def open_shop(compact: bool = False) -> Shop:
    """The app is imported only now: a stage is chosen first, and only by who runs it."""
    from workshop.lab.shop import Shop

    return Shop(run_in_place=True) if compact else Shop()
