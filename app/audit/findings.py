"""What an audit can find."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum


class Damage(StrEnum):
    CHARGED_TWICE = "charged twice"  # one order has two charges that were kept
    NOT_PAID = "not paid"  # a confirmed order paid less than it costs
    PAID_FOR_NOTHING = "paid for nothing"  # money was kept for a cancelled order, or for none
    MONEY_HELD = "money held"  # an authorization is open, and nothing will close it
    STOCK_LEAKED = "stock leaked"  # units are off the shelf, and no order has them
    OVERSOLD = "oversold"  # confirmed orders have units that inventory has not sold
    MISCOUNTED = "miscounted"  # a product's counts do not add up
    STUCK = "stuck"  # an order is past its deadline, unfinished and not parked
    ORDERED_TWICE = "ordered twice"  # one idempotency key made two orders
    NOT_MAILED = "not mailed"  # a confirmed order's customer was never told
    WRONGLY_MAILED = "wrongly mailed"  # a cancelled order's customer was told it is confirmed
    REFUNDED_TOO_MUCH = "refunded too much"  # the card got back more than the refunds add up to
    NOT_REFUNDED = "not refunded"  # a refund counts as paid, and the card did not get it
    INCONSISTENT = "inconsistent"  # a service's records disagree with the order's


Faults = Iterator[tuple[Damage, str]]  # each with the rest of a sentence that starts "order 1a2b"


@dataclass(frozen=True)
class Finding:
    damage: Damage
    subject: str  # an order's id, or a SKU
    text: str

    @property
    def names_an_order(self) -> bool:
        """False for a product, and for an order that the shop has lost."""
        return self.text.startswith("order")


@dataclass(frozen=True)
class Report:
    orders: int
    complete: bool  # false if older orders were left out
    findings: list[Finding]
    elsewhere: int = 0  # orders paid through another provider or account: their money is unchecked

    @property
    def balanced(self) -> bool:
        """What could not be checked does not balance."""
        return not (self.findings or self.elsewhere)
