"""Staff in the provider's dashboard, and the customer's bank. No webhook tells the shop."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from sagalab import Interruption
from workshop.lab.scenarios.base import INTERRUPTIONS, ShopScenario, has_job, is_within
from workshop.lab.scenarios.cancelling import buys_and_cancels
from workshop.lab.scenarios.customers import answered, buys

if TYPE_CHECKING:
    from workshop.lab.shop import Purchase, Shop

PART = 500  # cents


def is_captured_in_part(shop: Shop) -> None:
    _captures(shop, _authorized(shop), PART)


def is_captured_and_then_cancelled(shop: Shop) -> None:
    order = _authorized(shop)
    _captures(shop, order)
    with shop.expected.prelude():
        shop.cancel(order)


def is_refunded(shop: Shop) -> None:
    with shop.expected.prelude():
        order = buys(shop)
        shop.run()
        shop.refund(order, PART)


def _authorized(shop: Shop) -> Purchase:
    with shop.expected.prelude(), shop.workers("orders").down():
        order = buys(shop)
        shop.run()
    return order


def _captures(shop: Shop, order: Purchase, cents: int | None = None) -> None:
    if cents:
        shop.expected.causes.add("not_paid_in_full")
    shop.outside.capture(order, cents, event=False)


def _staff_capture(cents: int | None, shop: Shop) -> None:
    _captures(shop, answered(shop)[0], cents)


def _staff_cancel(shop: Shop) -> None:
    shop.expected.causes.add("card_declined")
    shop.outside.cancel(answered(shop)[0], event=False)


def _staff_refund(cents: int | None, shop: Shop) -> None:
    """A refund of the shop's own may then find too little left, and go to a person."""
    order = answered(shop)[0]
    shop.expected.refund_fails = True
    shop.outside.refund(order, cents or shop.paid(order), event=False)


def _dispute(status: str, shop: Shop) -> None:
    shop.expected.refund_fails = status == "open"
    shop.outside.dispute(answered(shop)[0], status, event=False)


def _is(status: str, shop: Shop) -> bool:
    payments = map(shop.outside.payment, answered(shop)[:1])
    return any(each.get("status") == status for each in payments)


def _keeps_more_than_a_part(shop: Shop) -> bool:
    return _is("captured", shop) and shop.paid(answered(shop)[0]) > PART and _undisputed(shop)


def _undisputed(shop: Shop) -> bool:
    return _is("captured", shop) and not shop.outside.payment(answered(shop)[0])["dispute"]


_event, _held = Interruption["Shop"], partial(_is, "authorized")
STAFF = (
    _event("staff-capture", "staff capture it all", partial(_staff_capture, None), _held),
    _event("staff-capture-part", "staff capture a part", partial(_staff_capture, PART), _held),
    _event("staff-cancel", "staff cancel the payment", _staff_cancel, _held),
    _event(
        "staff-refund", "staff refund it all", partial(_staff_refund, None), _keeps_more_than_a_part
    ),
    _event(
        "staff-refund-part",
        "staff refund a part",
        partial(_staff_refund, PART),
        _keeps_more_than_a_part,
    ),
)
BANK = (
    _event("inquiry", "the bank opens an inquiry", partial(_dispute, "inquiry"), _undisputed),
    _event("dispute", "the customer disputes the payment", partial(_dispute, "open"), _undisputed),
)

_scenario = partial(ShopScenario, possible=partial(has_job, "review_account"))

SCENARIOS = (
    _scenario(
        "dashboard",
        buys,
        interruptions=(*STAFF, *BANK),
        label="Staff or the bank act during a checkout",
        ends=("confirmed",),
        faults=tuple(each.name for each in (*STAFF, *BANK)),
    ),
    _scenario(
        "dashboard-cancel",
        buys_and_cancels,
        interruptions=STAFF,
        label="Staff act while the customer cancels",
        ends=("customer_cancelled",),
        faults=tuple(each.name for each in STAFF),
    ),
    _scenario(
        "dashboard-refund",
        is_refunded,
        interruptions=(*STAFF, *BANK),
        label="Staff or the bank act during a refund",
        ends=("confirmed",),
        faults=tuple(each.name for each in (*STAFF, *BANK)),
    ),
    _scenario(
        "captured-in-part",
        is_captured_in_part,
        label="Staff capture only a part",
        ends=("not_paid_in_full",),
    ),
    _scenario(
        "captured-then-cancelled",
        is_captured_and_then_cancelled,
        interruptions=(*INTERRUPTIONS, *STAFF),
        label="Staff capture, and the customer then cancels",
        ends=("customer_cancelled",),
        tries=partial(is_within, ("undo_payment", "review_account")),
    ),
)
