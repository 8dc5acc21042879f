"""The customer's bank, which may ask them to confirm a payment. Only the last challenge counts."""

from app.stand_ins.models import LedgerRow, sandbox
from steps.provider import Status


def challenged(payment_id: str) -> LedgerRow | None:
    """The payment, if the bank has ever asked its customer about it."""
    with sandbox.read() as session:
        row = session.get(LedgerRow, payment_id) if payment_id.isidentifier() else None
    return row if row and row.return_url else None


def is_open(row: LedgerRow, challenge: str) -> bool:
    return row.status is Status.NEW and row.challenge == challenge


def answer(payment_id: str, challenge: str, approved: bool) -> bool:
    """False if the challenge was already answered or replaced, or its payment cancelled."""
    with sandbox.begin() as session:
        row = session.get_one(LedgerRow, payment_id, with_for_update=True)
        if counts := is_open(row, challenge):
            row.status = Status.AUTHORIZED if approved else Status.DECLINED
    return counts
