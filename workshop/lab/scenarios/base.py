"""What a scenario of the shop is, and what can happen while one of its processes is paused."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sagalab import STALLS, Interruption, Option, Scenario
from workshop.lab.scenarios.customers import answered

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

RACES = ("overlap", "outrun", "overtake", "next-request")


def can_cancel(shop: Shop) -> bool:
    return "cancel" in shop.app.blueprints


def has_job(name: str, shop: Shop) -> bool:
    return any(job.work.name == name for job in shop.scheduler.jobs)


def has_jobs(queue: str, shop: Shop) -> bool:
    return any(job.work.actor == queue for job in shop.scheduler.jobs)


def is_within(tasks: tuple[str, ...], option: Option) -> bool:
    return option.step.place.startswith(tasks)


def cancels(shop: Shop) -> None:
    shop.cancel(answered(shop)[0])
    shop.run()


def _knows_an_order(shop: Shop) -> bool:
    return can_cancel(shop) and bool(answered(shop))


def _jobs_of(queue: str, shop: Shop) -> None:
    """The clock jumps past every deadline, and only this service notices at once."""
    shop.scheduler.skip(shop.under_test.span_s, queue)


def _stock_is_held(shop: Shop) -> bool:
    return any(hold["expires_at"] for hold in shop.rows("inventory", "holds"))


INTERRUPTIONS: tuple[Interruption[Shop], ...] = (
    *STALLS,
    Interruption("cancel", "the customer cancels", cancels, _knows_an_order),
    Interruption("expire", "the hold expires", partial(_jobs_of, "inventory"), _stock_is_held),
    Interruption(
        "sweep",
        "the sweep finds the deadline passed",
        partial(_jobs_of, "orders"),
        partial(has_jobs, "orders"),
    ),
)


@dataclass(frozen=True)
class ShopScenario(Scenario["Shop"]):
    interruptions: tuple[Interruption[Shop], ...] = INTERRUPTIONS
    label: str = ""
    # With no fault added, how each order ends: "confirmed", a reason, or "this or that".
    ends: tuple[str, ...] = ()
    # The only faults to try, in a scenario that is about one thing. None means all.
    faults: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.play, _Expecting):  # or this is a copy, made by `replace`
            object.__setattr__(self, "play", _Expecting(self.ends, self.play))
            if self.faults is not None:
                object.__setattr__(self, "tries", partial(_is_among, self.faults))


@dataclass(frozen=True)
class _Expecting:
    ends: tuple[str, ...]
    play: Callable[[Shop], object]

    def __call__(self, shop: Shop) -> None:
        shop.expected.ends = self.ends
        self.play(shop)


def _is_among(faults: tuple[str, ...], option: Option) -> bool:
    """A crash may take the whole worker."""
    fault = option.step.fault
    return ("crash" if fault == "kill-worker" else fault) in faults
