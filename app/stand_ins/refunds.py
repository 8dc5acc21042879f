"""The sandbox's refunds. Each is in one of Stripe's five states, which the shop sees as three."""

from secrets import token_hex

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.stand_ins.cards import CARDS
from app.stand_ins.models import LedgerRow, RefundRow, RefundState, sandbox
from steps.provider import Dispute, DisputeStatus, Refund, RefundStatus, Rejected, Status

FAILURES = {
    RefundState.FAILED: "expired_or_canceled_card",
    RefundState.CANCELED: "merchant_request",
}
WAITING = (RefundState.PENDING, RefundState.REQUIRES_ACTION)


def make(session: Session, payment: LedgerRow, cents: int, reference: str | None) -> Refund:
    """As at Stripe, a refund to a card that cannot take it is accepted, and fails afterwards."""
    if payment.status is not Status.CAPTURED:
        raise Rejected(f"cannot refund {payment.id}, which is {payment.status}")
    if payment.dispute and not dispute_of(payment).refundable:
        raise Rejected(f"cannot refund {payment.id}, which is disputed")
    if not 0 < cents <= payment.amount_cents - payment.refunded_cents:
        raise Rejected(f"{payment.id} has less than {cents} cents left to refund")
    row = RefundRow(id=f"re_{token_hex(12)}", payment_id=payment.id, amount_cents=cents)
    row.reference = reference
    session.add(row)
    payment.refunded_cents += cents
    refused = CARDS[str(payment.card)].rejects == "refund"
    usual = RefundState.FAILED if refused else RefundState.SUCCEEDED
    _move(payment, row, payment.new_refunds or usual)
    return Refund(row.id, reference, cents, RefundStatus.PENDING)


def of(session: Session, payment: LedgerRow) -> list[Refund]:
    rows = select(RefundRow).filter_by(payment_id=payment.id).order_by(RefundRow.created_at)
    refunds = [refund_of(row) for row in session.scalars(rows)]
    if payment.refunded_cents and not refunds:  # `refund` gives back everything, and keeps no row
        return [Refund(f"re_{payment.id}", None, payment.refunded_cents, RefundStatus.SUCCEEDED)]
    return refunds


def hold(payment_id: str, state: RefundState | None = RefundState.PENDING) -> None:
    """The payment's new refunds start in this state, and stay in it. None ends that."""
    with sandbox.begin() as session:
        session.get_one(LedgerRow, payment_id, with_for_update=True).new_refunds = state


def move_latest(payment_id: str, state: RefundState) -> None:
    """Move the payment's latest refund that can still move. One that succeeded can only fail."""
    movable = select(RefundRow).filter_by(payment_id=payment_id, failed=False)
    if state is not RefundState.FAILED:
        movable = movable.where(RefundRow.state.in_(WAITING))
    with sandbox.begin() as session:
        payment = session.get_one(LedgerRow, payment_id, with_for_update=True)
        if not (row := session.scalar(movable.order_by(RefundRow.created_at.desc()).limit(1))):
            raise Rejected(f"{payment_id} has no refund that could become {state}")
        _move(payment, row, state)


def fail_latest(payment_id: str) -> None:
    """The customer's bank sends the payment's latest good refund back."""
    move_latest(payment_id, RefundState.FAILED)


def dispute(payment_id: str, status: DisputeStatus = DisputeStatus.OPEN) -> None:
    """The customer disputes the whole payment at their bank, or that dispute moves on."""
    with sandbox.begin() as session:
        session.get_one(LedgerRow, payment_id, with_for_update=True).dispute = status


def dispute_of(payment: LedgerRow) -> Dispute:
    status = DisputeStatus(str(payment.dispute))
    refundable = status in (DisputeStatus.INQUIRY, DisputeStatus.WON)
    return Dispute(f"du_{payment.id}", payment.amount_cents, status, refundable)


def refund_of(row: RefundRow) -> Refund:
    if row.failed:
        why = FAILURES[row.state or RefundState.FAILED]
        return Refund(row.id, row.reference, row.amount_cents, RefundStatus.FAILED, why)
    status = RefundStatus.PENDING if row.state in WAITING else RefundStatus.SUCCEEDED
    return Refund(row.id, row.reference, row.amount_cents, status)


def _move(payment: LedgerRow, row: RefundRow, state: RefundState) -> None:
    """As at Stripe, a refund counts against its payment while it waits."""
    row.state, row.failed = state, state in FAILURES
    payment.refunded_cents -= row.amount_cents if row.failed else 0
