"""What the steps are told. It travels in messages, so only ever add to it."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from steps.provider import Dispute, Refund


class Message(BaseModel, frozen=True):
    def __json__(self) -> dict[str, Any]:
        """Kombu, which encodes Celery's messages, calls this."""
        return self.model_dump(mode="json")


class OrderSnapshot(Message, frozen=True):
    id: str
    quantities: dict[str, int]  # by SKU
    total_cents: int
    payment_method: str
    resent: bool = False  # sent again because an earlier message got nowhere
    return_url: str | None = None  # the order's page, to which a bank sends the customer back
    placed_at: datetime | None = None
    is_new: bool = False  # it comes straight from the request, and was never read from a database


class RefundSnapshot(Message, frozen=True):
    id: str
    amount_cents: int
    restock: dict[str, int]  # by SKU
    known: list[str] | None = None  # the ids of all the order's refunds, when this was sent


class Statement(Message, frozen=True):
    """What had gone back from an order's payment, when payments asked the provider."""

    refunds: list[Refund] = []
    disputes: list[Dispute] = []
    rejected: str | None = None  # the id of a refund that the provider would not make
