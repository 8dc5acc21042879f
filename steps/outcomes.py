"""How a step can end.

Returning means done. Any exception that is not named here means unknown: the step
may or may not have happened.
"""

from enum import StrEnum

DONE = "done"  # as an inbox stores it; a refusal is stored as its reason


class Reason(StrEnum):
    """Why an order was cancelled."""

    OUT_OF_STOCK = "out_of_stock"  # fewer were available than were ordered
    CARD_DECLINED = "card_declined"  # the provider would not authorize or capture
    AMOUNT_REFUSED = "amount_refused"  # the provider takes no payment so small, or so large
    NOT_PAID_IN_FULL = "not_paid_in_full"  # staff captured only a part, or refunded it all
    TIMED_OUT = "timed_out"  # the order could not be finished in time
    CUSTOMER_CANCELLED = "customer_cancelled"  # the customer asked before the payment was approved


class Refused(Exception):
    """The step did not happen, and never will: a business answer, not an error."""

    def __init__(self, reason: Reason, **details: object) -> None:
        """`details` are stored with the refusal, in columns that the service's inbox must have."""
        super().__init__(reason)
        self.reason, self.details = reason, details


class Undone(Exception):
    """The order is being undone, so this step comes too late and the rest must not run."""


class Waiting(Exception):
    """The step needs someone outside the shop to act. The chain stops until it is sent again."""


class PermanentError(Exception):
    """Trying again cannot help. A person has to look."""
