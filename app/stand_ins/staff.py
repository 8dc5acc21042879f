"""What staff can do in the provider's dashboard that the shop's own code never asks for."""

from app.stand_ins.models import LedgerRow, sandbox
from steps.provider import Rejected, Status


def capture(payment_id: str, cents: int | None = None) -> None:
    """Take all or part of an authorized payment. As at Stripe, the rest is released for good."""
    with sandbox.begin() as session:
        row = session.get_one(LedgerRow, payment_id, with_for_update=True)
        if row.status is not Status.AUTHORIZED:
            raise Rejected(f"cannot capture {row.id}, which is {row.status}")
        if cents is not None and not 0 < cents <= row.amount_cents:
            raise Rejected(f"{row.id} does not have {cents} cents to capture")
        row.status, row.amount_cents = Status.CAPTURED, cents or row.amount_cents
