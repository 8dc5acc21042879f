"""A request that a script has sent, and the order that it made."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from app.stand_ins.models import LedgerRow, sandbox
from steps.orders.models import Order, orders


@dataclass
class Reply:
    """Filled in by the thread that sends the request."""

    status: int | None = None  # None while the request is waiting
    body: Any = None


@dataclass
class Purchase:
    """The order's fields are read afresh each time."""

    email: str
    key: str
    reply: Reply

    @property
    def order(self) -> Order | None:
        """Found by its key, since a request that failed may have made an order too."""
        with orders.read() as session:
            return session.scalar(select(Order).filter_by(email=self.email, key=self.key))

    @property
    def id(self) -> str | None:
        return order.id if (order := self.order) else None

    @property
    def status(self) -> str | None:
        return order.status if (order := self.order) else None

    @property
    def payments(self) -> list[LedgerRow]:
        """The provider's own record."""
        with sandbox.read() as session:
            return list(session.scalars(select(LedgerRow).filter_by(order_id=self.id)))
