"""What the shop needs from a payment provider. The sandbox and Stripe both fit it.

A `key` is an idempotency key: for a day or so, the provider answers a repeat of it with
its first answer, errors included. Without one, each call is a new attempt.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Protocol, TypeVar

T = TypeVar("T")

PAUSES_S = (0.5, 1, 2, 4, 8, 16, 32)
PAGE = 100  # how many refunds or disputes one call lists


class Status(StrEnum):
    NEW = "new"  # created; no card has been tried
    DECLINED = "declined"  # the last card that was tried said no
    REQUIRES_ACTION = "requires_action"  # the bank wants to hear from the customer: 3-D Secure
    PROCESSING = "processing"  # the provider does not know yet
    AUTHORIZED = "authorized"  # the money is set aside on the card
    CAPTURED = "captured"  # the money has been taken
    CANCELLED = "cancelled"  # closed for good, with nothing taken


class RefundStatus(StrEnum):
    PENDING = "pending"  # accepted: on its way, or waiting for funds or for the customer
    SUCCEEDED = "succeeded"  # it can still fail, days later
    FAILED = "failed"  # sent back or cancelled: the money is the shop's again


class DisputeStatus(StrEnum):
    INQUIRY = "inquiry"  # the customer's bank asks questions, and has taken nothing
    OPEN = "open"  # the customer has asked their bank to take the money back
    PREVENTED = "prevented"  # stopped before a chargeback, as a rule by paying the customer back
    LOST = "lost"  # the bank took it. A bank can change its mind, so this may still be won.
    WON = "won"  # the shop keeps it


@dataclass(frozen=True)
class Refund:
    id: str
    reference: str | None  # the shop's own id for it; None if it was made at the provider
    amount_cents: int
    status: RefundStatus
    failure: str | None = None


@dataclass(frozen=True)
class Dispute:
    id: str
    amount_cents: int
    status: DisputeStatus
    refundable: bool = False  # whether the provider would still refund the payment

    @property
    def withheld_cents(self) -> int:
        """How much of the payment this dispute keeps from the shop."""
        return 0 if self.refundable or self.status is DisputeStatus.WON else self.amount_cents


@dataclass(frozen=True)
class Payment:
    id: str
    order_id: str
    amount_cents: int  # once it is captured, what was taken
    status: Status
    refunded_cents: int = 0
    action_url: str | None = None  # where the customer has to go, while it requires action
    decline_code: str | None = None  # why, while it is declined
    disputes: tuple[Dispute, ...] = ()  # a call that changes the payment may leave these out


class Rejected(Exception):
    """A definite no: the card was declined, or the payment's status forbids the call."""


class BadAmount(Rejected):
    """The provider takes no payment that is this small or this large, from any card."""


class Unclear(Exception):
    """No definite answer, such as a timeout. The call may have worked, or may be about to."""


class Busy(Unclear):
    """The provider asks for patience: it is limiting requests, or has an error of its own."""


class TooMany(Exception):
    """The account holds more payments than the caller was willing to read."""


def patiently(read: Callable[..., T], *arguments: object) -> T:
    """For a long job that only reads. A task has Celery's retries, and a page has no time."""
    for pause_s in PAUSES_S:
        try:
            return read(*arguments)
        except Busy:
            time.sleep(pause_s)
    return read(*arguments)


class Provider(Protocol):
    def accepts(self, payment_method: str) -> bool:
        """Whether this could name a card at all. Makes no remote call."""

    def create(self, order_id: str, amount_cents: int, key: str | None = None) -> Payment:
        """Open a payment. No money moves."""

    def confirm(
        self,
        payment_id: str,
        payment_method: str,
        key: str | None = None,
        return_url: str | None = None,
    ) -> Payment:
        """Try a card. If the bank wants the customer, each call starts a new challenge.

        The bank sends the customer back to `return_url`. Without one, a challenge is a decline.
        """

    def capture(self, payment_id: str, key: str | None = None) -> Payment:
        """Take the money of an authorized payment."""

    def cancel(self, payment_id: str, key: str | None = None) -> Payment:
        """Close a payment that is neither captured nor cancelled."""

    def retrieve(self, payment_id: str) -> Payment:
        """Read a payment as it is now."""

    def find(self, order_id: str, since: datetime, until: datetime) -> list[Payment]:
        """An order's payments that were created between two times, each as it is now.

        This sees a payment from the moment it exists. It may take many remote calls.
        """

    def refund_part(
        self, payment_id: str, amount_cents: int, reference: str | None, key: str | None = None
    ) -> Refund:
        """Give back some of a captured payment. A repeat gives back more, while any is left."""

    def refunds(self, payment_id: str) -> list[Refund]:
        """Every refund of a payment as it is now, the oldest first, whoever made it."""

    def recent_refunds(self, since: datetime, after: str | None) -> list[tuple[str, Refund]]:
        """The account's refunds since a time, each with its payment's id: a PAGE of them.

        For the next page, give the id of this page's last refund as `after`.
        """

    def recent_disputes(self, since: datetime, after: str | None) -> list[tuple[str, Dispute]]:
        """Like `recent_refunds`, for disputes."""

    def ledger(self, since: datetime | None = None, pages: int | None = None) -> Iterator[Payment]:
        """Every payment of this shop's that was created at or after `since`.

        Raises TooMany if that takes more than `pages` remote calls.
        """
