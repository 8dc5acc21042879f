"""An order against the provider's ledger, its deadline, its mail, its lines, saga and hold."""

from datetime import datetime, timedelta

from app.audit.cases import Case
from app.audit.findings import Damage, Faults
from steps.context import timing
from steps.inventory.models import HoldState
from steps.money import dollars
from steps.orders.models import DeadLetter, Order, OrderStatus, Refund, State
from tasks.dead_letters import MAIL
from tasks.services import SERVICES

SAGA_ENDS = {OrderStatus.CONFIRMED: State.COMPLETED, OrderStatus.CANCELLED: State.CANCELLED}
HOLD_ENDS = {
    OrderStatus.CONFIRMED: {HoldState.COMMITTED},
    OrderStatus.CANCELLED: {HoldState.RELEASED, HoldState.EXPIRED},
}


def money(case: Case, order: Order) -> Faults:
    status = OrderStatus(order.status)
    has_refunds = status is not OrderStatus.CANCELLED and case.all(Refund)
    paid_cents = case.taken_cents if has_refunds else case.kept_cents  # they have their own rules
    paid = f"the card paid {dollars(paid_cents)}"
    costs = f"costs {dollars(order.total_cents)}, and {paid}"
    if status is not OrderStatus.CANCELLED:
        if case.charges > 1:
            yield Damage.CHARGED_TWICE, costs
        elif case.kept_cents > order.total_cents:
            yield Damage.INCONSISTENT, costs
    if status is not OrderStatus.PENDING and case.held_cents:
        yield Damage.MONEY_HELD, f"is {status}, and {dollars(case.held_cents)} is still held"
    if status is OrderStatus.CANCELLED and paid_cents:
        yield Damage.PAID_FOR_NOTHING, f"is cancelled, and {paid}"
    short = status is OrderStatus.CONFIRMED and paid_cents < order.total_cents
    if short and not case.paid_elsewhere:
        yield Damage.NOT_PAID, costs


def progress(case: Case, order: Order) -> Faults:
    if order.status is OrderStatus.PENDING and is_late(case, order.created_at):
        yield Damage.STUCK, "is still pending, past its deadline"
    unmailed = order.status is OrderStatus.CONFIRMED and not order.mailed_at
    if unmailed and is_late(case, order.created_at) and not _address_refused(case):
        yield Damage.NOT_MAILED, "is confirmed, and its customer was never told"
    if order.status is OrderStatus.CANCELLED and order.mailed_at:
        yield Damage.WRONGLY_MAILED, "is cancelled, and its customer was told it is confirmed"


def records(case: Case, order: Order) -> Faults:
    added_up = sum(line.quantity * line.price_cents for line in order.lines)
    if added_up != order.total_cents:
        text = f"costs {dollars(order.total_cents)}, and its lines add up to {dollars(added_up)}"
        yield Damage.INCONSISTENT, text
    saga, hold = case.saga, case.hold
    if order.status in SAGA_ENDS:
        if saga and saga.state is not SAGA_ENDS[order.status]:
            yield Damage.INCONSISTENT, f"is {order.status}, and its saga is {saga.state}"
        if hold and hold.state not in HOLD_ENDS[order.status]:
            yield Damage.INCONSISTENT, f"is {order.status}, and its hold is {hold.state}"
    if hold and hold.quantities != {line.sku: line.quantity for line in order.lines}:
        yield Damage.INCONSISTENT, "has other products or quantities than its hold"


def is_late(case: Case, begun_at: datetime) -> bool:
    """Past its deadline, and not parked for a person."""
    grace = timedelta(seconds=timing.saga_timeout_s + 2 * timing.sweep_interval_s)
    if begun_at + grace >= case.asked_at:
        return False
    letters = (letter for each in SERVICES.values() for letter in case.all(each.dead_letters))
    return all(letter.closed_at for letter in letters)


def _address_refused(case: Case) -> bool:
    """That stays an excuse once its letter is dismissed, since nothing can mend it."""
    return any(letter.task == MAIL for letter in case.all(DeadLetter))
