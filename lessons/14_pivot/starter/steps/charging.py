"""The provider as the early lessons use it: one call takes the money, and one gives it back.

Only the sandbox has these two calls. The finished shop authorizes first, and captures later.
"""

from typing import Protocol, cast

from steps import context
from steps.provider import Payment, Provider


class ChargingProvider(Provider, Protocol):
    def charge(
        self, order_id: str, amount_cents: int, payment_method: str, key: str | None = None
    ) -> Payment:
        """Open a payment, try the card and take the money, all in one call."""

    def refund(self, payment_id: str, key: str | None = None) -> Payment:
        """Give back all of a captured payment. A second refund is rejected."""


provider = cast(ChargingProvider, context.provider)
