"""Orders that run out of time, and a shop that has been open for a long while."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from workshop.lab.scenarios.base import RACES, ShopScenario, has_job, has_jobs
from workshop.lab.scenarios.customers import buys
from workshop.lab.scenarios.mishaps import buys_while_the_broker_is_down

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

RELAY_S = 5  # long enough for any relay to publish
GRACE_S = 60  # several runs of any job


def is_swept_just_before_its_next_step(shop: Shop) -> None:
    """The sweep and a waiting message both want to move the saga."""
    with shop.expected.prelude(), shop.workers("orders").down():
        buys(shop)
        shop.run()
    shop.scheduler.skip(shop.settings.saga_timeout_s + 1, "orders")


def one_of_two_holds_expires(shop: Shop) -> None:
    """If the first were given back twice, the second's reserved unit would go with it."""
    half = shop.settings.hold_s / 2
    with shop.workers("payments").down():
        with shop.expected.prelude():
            for who in ("first", "second"):
                buys(shop, who=who)
                shop.wait(RELAY_S)
                shop.scheduler.move_to(shop.now + half)
        shop.scheduler.skip(1, "inventory")
        _expect_available(shop, 9, "one hold is over and one is not")


def buys_in_an_old_shop(shop: Shop) -> None:
    _open_for_years(shop)
    buys_while_the_broker_is_down(shop)


def is_overdue_in_an_old_shop(shop: Shop) -> None:
    _open_for_years(shop)
    with shop.workers("payments").down():
        buys(shop)
        shop.wait(RELAY_S)
        shop.scheduler.skip(shop.settings.saga_timeout_s + 1)
        shop.wait(GRACE_S)
        _expect_available(shop, 10, "the order's deadline has passed")


def _open_for_years(shop: Shop) -> None:
    from workshop.lab.past import fill  # only now, since it imports the app

    fill(shop)


def _expect_available(shop: Shop, due: int, when: str) -> None:
    if (available := shop.stock("MUG").available) != due:
        text = f"{available} MUG were available, not {due}, when {when}"
        shop.expected.missed.append(text)
        shop.scheduler.tell("lab", text, "event")


_has_a_sweep = partial(has_job, "sweep")

SCENARIOS = (
    ShopScenario(
        "overdue",
        is_swept_just_before_its_next_step,
        possible=_has_a_sweep,
        label="The deadline passes just before the next step",
        ends=("timed_out",),
        faults=("crash", "fail", *RACES),
    ),
    ShopScenario(
        "hold-expires",
        one_of_two_holds_expires,
        possible=partial(has_jobs, "inventory"),
        label="One of two holds expires",
        ends=("timed_out", "confirmed"),
        faults=("overlap", "cancel"),
    ),
    ShopScenario(
        "long-history",
        buys_in_an_old_shop,
        possible=partial(has_jobs, "orders"),
        label="An order in a shop with a long history",
        ends=("confirmed",),
        faults=(),
    ),
    ShopScenario(
        "long-history-overdue",
        is_overdue_in_an_old_shop,
        possible=_has_a_sweep,
        label="An overdue order in a shop with a long history",
        ends=("timed_out",),
        faults=(),
    ),
)
