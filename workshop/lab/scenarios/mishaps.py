"""Scenarios that begin with a fault, so that one more reaches the code that recovers."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from sagalab import Interruption
from workshop.lab.effects import CARD_TRIED, ORDER_CONFIRMED
from workshop.lab.scenarios.base import INTERRUPTIONS, ShopScenario, has_jobs
from workshop.lab.scenarios.customers import buys

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

EITHER = "confirmed or timed_out"  # before retries, a step that fails cancels its order


def cannot_be_confirmed(shop: Shop) -> None:
    """Two orders alike, so that two refunds with one key would collide."""
    shop.expected.causes.add("timed_out")
    shop.fail(ORDER_CONFIRMED, times=2)
    buys(shop, who="first")
    buys(shop, who="second")


def buys_while_the_broker_is_down(shop: Shop, who: str = "customer") -> None:
    with shop.broker.down():
        buys(shop, who=who)


def waits_in_the_outbox(shop: Shop) -> None:
    with shop.expected.prelude():
        buys_while_the_broker_is_down(shop)


def two_wait_in_the_outbox(shop: Shop) -> None:
    with shop.expected.prelude():
        buys_while_the_broker_is_down(shop, "first")
        buys_while_the_broker_is_down(shop, "second")


def one_copy_fails(first: bool, shop: Shop) -> None:
    """One copy of the charge reports an error and the other goes on, so their news races."""
    shop.expected.causes.add("timed_out")
    fail = partial(shop.fail, CARD_TRIED)
    shop.duplicate(CARD_TRIED)
    if first:
        fail()
    else:
        shop.stall(after=CARD_TRIED, meanwhile=fail)
    buys(shop)


NEWCOMER = Interruption(
    "newcomer",
    "another order is left in the outbox",
    partial(buys_while_the_broker_is_down, who="newcomer"),
)
_has_a_relay = partial(has_jobs, "orders")

SCENARIOS = (
    ShopScenario(
        "confirm-fails",
        cannot_be_confirmed,
        label="Two paid orders that fail to be confirmed",
        ends=(EITHER,) * 2,
        faults=("crash",),
    ),
    ShopScenario(
        "broker-down",
        waits_in_the_outbox,
        label="An order taken while the broker is down",
        ends=("confirmed",),
        faults=("crash", "fail", "lose-reply", "overlap"),
    ),
    ShopScenario(
        "backlog",
        two_wait_in_the_outbox,
        (*INTERRUPTIONS, NEWCOMER),
        _has_a_relay,
        label="Two orders in the outbox",
        ends=("confirmed",) * 2,
        faults=("fail", "newcomer"),
    ),
    ShopScenario(
        "first-copy-fails",
        partial(one_copy_fails, True),
        possible=_has_a_relay,
        label="The charge arrives twice, and the first copy fails",
        ends=(EITHER,),
        faults=("overtake",),
    ),
    ShopScenario(
        "second-copy-fails",
        partial(one_copy_fails, False),
        possible=_has_a_relay,
        label="The charge arrives twice, and the second copy fails",
        ends=(EITHER,),
        faults=("overtake",),
    ),
)
