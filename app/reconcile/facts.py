"""What `decide` is told about one order, and the mends that it can choose from."""

from dataclasses import dataclass
from enum import StrEnum

from steps.orders.models import State


@dataclass(frozen=True)
class Facts:
    state: State | None  # of its saga; None if the orders database has lost the order
    total_cents: int | None  # what it costs; None if it is lost
    captures: int  # how many of its payments the provider has captured
    paid_cents: int  # what they took, less what the saga's own undo has given back
    kept_cents: int  # what they took, less every refund
    undone: bool  # the provider, inventory or payments shows that it was being cancelled


class Mend(StrEnum):
    """Each is skipped where the records agree already. The values are stored in the history."""

    LINK_PAYMENT = "link it to its payment at the provider"
    CONFIRM = "confirm it"
    CANCEL = "cancel it"
    RECORD_REFUNDS = "record the refunds and disputes that the provider has"
    SELL_STOCK = "count its units as sold"
    RETURN_STOCK = "put back the units of its refunds"
    VOID_PAYMENT = "void its payment"  # a void refunds a payment that was captured
    RELEASE_STOCK = "put its units back on the shelf"
    WRITE_OFF = "write it off, with any units that were sold to it"  # only for a lost order
