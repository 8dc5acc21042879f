"""What a customer is still owed after refunds that failed. Later refunds pay it off."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from steps.orders.models import DeadLetter, Order, Origin, Refund, RefundState
from steps.tables import DeadLetterColumns

REFUND_FAILED = "orders.refund_failed"


@dataclass
class Debt:
    refund: Refund  # the one that failed
    letter: DeadLetterColumns  # it was parked when the shop heard of the failure
    cents: int  # what no later refund has paid


def read_debts(session: Session, order: Order) -> list[Debt]:
    refunds = session.scalars(select(Refund).filter_by(order_id=order.id)).all()
    return debts(order, refunds, session.scalars(select(DeadLetter).filter_by(order_id=order.id)))


def debts(
    order: Order, refunds: Iterable[Refund], letters: Iterable[DeadLetterColumns]
) -> list[Debt]:
    """One for each refund that failed, the oldest first."""
    refunds = sorted(refunds, key=lambda refund: refund.created_at)
    parked = {each.refund_id: each for each in letters if each.task_name == REFUND_FAILED}
    found = [
        Debt(refund, letter, refund.amount_cents)
        for refund in refunds
        # A letter that names no refund stands for all of its order's.
        if refund.state is RefundState.FAILED and (letter := parked.get(refund.id, parked.get("")))
    ]
    for refund in refunds:
        if refund.state is RefundState.SUCCEEDED and refund.origin is not Origin.DUPLICATE:
            earlier = [debt for debt in found if debt.letter.parked_at <= refund.created_at]
            _pay_off(earlier, refund.amount_cents)
    for debt in found:  # two tries at one refund may add up to more than the order cost
        debt.cents = min(debt.cents, max(order.total_cents - order.refunded_cents, 0))
    return found


def _pay_off(some: list[Debt], cents: int) -> None:
    """A debt of just this amount is paid first, and then the oldest."""
    for debt in sorted(some, key=lambda debt: debt.cents != cents):
        paid = min(debt.cents, cents)
        debt.cents, cents = debt.cents - paid, cents - paid
