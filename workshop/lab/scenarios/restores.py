"""Every database goes back to a backup. The provider keeps its history, but not its keys."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from sagalab import Interruption
from workshop.lab.scenarios.base import ShopScenario, has_job
from workshop.lab.scenarios.customers import buys

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

REFUND = 500  # cents
DAY_S = 24 * 3600


def is_paid_and_restored(closed_s: float, shop: Shop) -> None:
    """The backup is from just after the order was accepted, unless the explorer takes another."""
    with shop.expected.prelude():
        buys(shop)
    _back_up(shop)
    shop.run()
    _restore(shop, closed_s)


def is_refunded_and_restored(shop: Shop) -> None:
    shop.expected.refunded = REFUND
    with shop.expected.prelude():
        order = buys(shop, {"MUG": 2})
        shop.run()
    _back_up(shop)
    shop.refund(order, REFUND, {"MUG": 1})
    shop.run()
    _restore(shop, 2 * DAY_S)


def _back_up(shop: Shop) -> None:
    shop.backups.append(shop.backup())


def _restore(shop: Shop, closed_s: float) -> None:
    shop.restore(shop.backups[-1])
    shop.backups.clear()
    if shop.cancels:  # lost with all else since the backup, but for the payment that it closed
        shop.cancels.clear()
        shop.expected.causes.add("card_declined")
    shop.broker.wipe()
    shop.outside.forget_keys()
    shop.scheduler.move_to(shop.now + closed_s)


def _awaits_a_restore(shop: Shop) -> bool:
    return bool(shop.backups)


BACKUP = Interruption["Shop"](
    "backup", "the backup that will be restored is taken", _back_up, _awaits_a_restore
)
_scenario = partial(ShopScenario, possible=partial(has_job, "review_account"))
_backed_up_anywhere = partial(_scenario, interruptions=(BACKUP,), faults=("backup",))

SCENARIOS = (
    _backed_up_anywhere(
        "restored",
        partial(is_paid_and_restored, 0),
        label="A paid order is restored from a backup",
        ends=("confirmed",),
    ),
    _backed_up_anywhere(
        "restored-late",
        partial(is_paid_and_restored, 2 * DAY_S),
        label="A paid order is restored, two days later",
        ends=("timed_out",),
    ),
    _backed_up_anywhere(
        "restored-refund",
        is_refunded_and_restored,
        label="A refund is restored from a backup",
        ends=("confirmed",),
    ),
    _scenario(
        "reopened",
        partial(is_paid_and_restored, 0),
        label="A fault comes before or after a restore",
        ends=("confirmed",),
    ),
)
