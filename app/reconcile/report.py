"""What a reconciliation found: for each order, its mends and what a person has to decide."""

from dataclasses import dataclass, field

from app.audit import Damage
from app.reconcile.facts import Mend

BY_HAND = "No record is the more certain. Compare them on its page, and correct the wrong one."
DECISIONS = {
    Damage.CHARGED_TWICE: "Choose the charge to give back, and refund it at the provider.",
    Damage.NOT_PAID: "Ask the customer for the rest, or decide not to deliver it.",
    Damage.PAID_FOR_NOTHING: "Refund it at the provider, and ask the customer to order again. "
    "If its goods have left, ask them to pay for those.",
    Damage.MONEY_HELD: "If no other deployment made this payment, cancel it at the provider.",
    Damage.ORDERED_TWICE: "Ask the customer whether they want both, and refund one if not.",
    Damage.WRONGLY_MAILED: "Tell the customer that it was cancelled.",
    Damage.REFUNDED_TOO_MUCH: "Decide whether to ask the customer for the difference.",
}
SHORT_OF_STOCK = (
    "Inventory has too few units for it. Enter the deliveries that came after the backup, "
    "and reconcile again. If the units do not exist, refund it."
)
PRODUCT = "Settle its orders first. If this remains, its counts were changed by hand."


@dataclass
class Item:
    subject: str  # an order's id, or a SKU
    has_page: bool  # false for a product, and for an order that the shop has lost
    found: list[str] = field(default_factory=list)  # in the audit's words
    mends: list[Mend] = field(default_factory=list)  # made, or in a plan, still to make
    decision: str | None = None


@dataclass
class Reconciliation:
    applied: bool
    items: list[Item] = field(default_factory=list)
    orders: int = 0
    unfinished: int = 0  # orders past their deadline, which the workers will finish
    elsewhere: int = 0  # orders paid through another account, which could not be checked

    @property
    def mended(self) -> list[Item]:
        return [each for each in self.items if each.mends]

    @property
    def undecided(self) -> list[Item]:
        return [each for each in self.items if each.decision]

    @property
    def nothing_left(self) -> bool:
        return not (self.undecided or self.elsewhere or (self.mended and not self.applied))
