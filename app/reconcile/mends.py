"""Making a mend, through the saga's own steps and guards. None takes money, and each can repeat."""

from contextlib import suppress

from sqlalchemy import update

from app.audit.cases import Case
from app.reconcile import differences
from app.reconcile.facts import Mend
from steps.context import provider
from steps.inventory import holds, mending, returns
from steps.inventory.models import HoldState
from steps.orders import book, saga
from steps.orders.models import Refund, State, orders
from steps.outcomes import DONE, Undone
from steps.payments import calls, card, statements
from steps.payments.models import PaymentRow, payments
from steps.provider import Rejected
from steps.snapshot import OrderSnapshot, RefundSnapshot
from tasks import outbox
from tasks.chain import messages_for
from tasks.compensation import compensate
from tasks.refunds import record_statement


def make(mend: Mend, case: Case) -> None:
    """Raises Refused or Undone if a guard says no."""
    order = _snapshot(case)
    match mend:
        case Mend.LINK_PAYMENT:
            _link(case)
        case Mend.CONFIRM:
            _confirm(order)
        case Mend.CANCEL:
            _cancel(case, order)
        case Mend.SELL_STOCK:
            mending.sell_again(order)
        case Mend.RECORD_REFUNDS:
            _record_refunds(case, order)
        case Mend.RETURN_STOCK:
            _return_stock(case, order)
        case Mend.VOID_PAYMENT:
            _void(case, order)
        case Mend.RELEASE_STOCK:
            holds.release(order)
        case Mend.WRITE_OFF:
            mending.write_off(order)
            holds.release(order)  # only for its tombstones, which stop a client's late retry


def _snapshot(case: Case) -> OrderSnapshot:
    if case.order:
        return book.snapshot(case.order)
    return OrderSnapshot(id=case.id, quantities={}, total_cents=0, payment_method="")


def _link(case: Case) -> None:
    if payment := differences.unlinked(case):
        seen = case.link.payment_id if case.link else payment.id
        link = update(PaymentRow).filter_by(order_id=case.id, payment_id=seen)
        with payments.begin() as session:
            calls.claim(session, case.id, payment.id)
            session.execute(link.values(payment_id=payment.id, action_url=payment.action_url))
    for step in differences.unrecorded_steps(case):
        calls.inbox.record(case.id, step, DONE)


def _confirm(order: OrderSnapshot) -> None:
    with orders.begin() as session:
        saga.approve(session, order.id)
        if saga.complete(session, order.id):
            outbox.send(session, order.id, *messages_for(State.COMPLETED, order))


def _cancel(case: Case, order: OrderSnapshot) -> None:
    """The saga's undos follow when the workers run. If it has moved on, nothing happens."""
    seen = case.saga.state if case.saga else State.STARTED
    with orders.begin() as session:
        compensate(session, order, differences.reason_to_cancel(case), seen)


def _record_refunds(case: Case, order: OrderSnapshot) -> None:
    record_statement.run(order, statements.read(order), None)
    with orders.begin() as session:
        for refund_id, units in ((case.hold and case.hold.returned) or {}).items():
            session.execute(update(Refund).filter_by(id=refund_id).values(restock=units))


def _return_stock(case: Case, order: OrderSnapshot) -> None:
    if not (case.hold and case.hold.state is HoldState.COMMITTED):
        raise Undone("commit")
    for each in differences.missing_returns(case):
        refund = RefundSnapshot(id=each.id, amount_cents=each.amount_cents, restock=each.restock)
        returns.put_back(order, refund)


def _void(case: Case, order: OrderSnapshot) -> None:
    card.void(order)
    for payment in case.payments:  # the step knows only the linked one, and runs only once
        if payment.status in differences.OPEN:
            with suppress(Rejected):
                provider.cancel(payment.id)
