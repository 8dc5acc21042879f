"""What a void does about a payment that is already captured.

The saga never undoes an order after its own capture. But staff can capture in the provider's
dashboard, and a restore from a backup can make the shop forget that it has.
"""

import logging

from steps.context import provider
from steps.outcomes import PermanentError
from steps.payments.calls import look
from steps.provider import Payment, Rejected

alerts = logging.getLogger("sagashop.alerts")


def give_back(payment: Payment) -> None:
    """A refund of all that is left cannot succeed twice, so it needs no key."""
    left, reference = payment.amount_cents - payment.refunded_cents, f"void-{payment.id}"
    if not left or any(made.reference == reference for made in provider.refunds(payment.id)):
        return
    alerts.error("order %s was paid, and is being cancelled: ship nothing", payment.order_id)
    try:
        provider.refund_part(payment.id, left, reference)
    except Rejected as rejection:
        if look(payment.id).refunded_cents == payment.refunded_cents:
            raise PermanentError(f"the provider will not refund {payment.id}") from rejection
        raise  # another refund came first, so the retry starts from what is left then
