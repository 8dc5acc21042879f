"""What each service has recorded of an order's steps, against how far its saga has got.

A missing record is a fault although no money is missing yet: the step would be done again.
"""

from collections.abc import Iterator, Sequence

from app.audit.cases import Case
from app.audit.findings import Damage, Faults
from steps.inventory import models as inventory
from steps.inventory.models import HoldState
from steps.money import dollars
from steps.orders.models import Order, OrderStatus, Refund, State
from steps.outcomes import DONE, Reason
from steps.payments import models as payments
from steps.provider import Status
from steps.tables import InboxColumns

APPROVED, UNDOING = (State.PAYMENT_APPROVED, State.COMPLETED), (State.COMPENSATING, State.CANCELLED)
LIVE = Status.REQUIRES_ACTION, Status.AUTHORIZED, Status.CAPTURED


def saga(case: Case, order: Order) -> Faults:
    if not (saga := case.saga):
        yield Damage.INCONSISTENT, "has no saga"
        return
    state, pending = State(saga.state), order.status is OrderStatus.PENDING
    finished, undoing = state in (State.COMPLETED, State.CANCELLED), state in UNDOING
    agrees = {
        "its status": pending != finished,
        "the time at which it finished": bool(order.finished_at) == finished,
        "the time of its approval": undoing or bool(saga.approved_at) == (state in APPROVED),
        "the time at which its undoing began": bool(saga.compensating_at) == undoing,
        "its reason": bool(saga.reason and Reason(saga.reason)) == undoing
        and order.reason == (None if pending else saga.reason),
        "its undos": state is State.COMPENSATING
        or (saga.undone >= {"stock", "payment"} if undoing else not saga.undone),
        "the time of its next re-send": bool(saga.due_at) != finished
        or (state is State.COMPLETED and not order.mailed_at),
    }
    for what in (what for what, right in agrees.items() if not right):
        yield Damage.INCONSISTENT, f"has a saga that is {state}, which does not fit {what}"


def payment(case: Case, order: Order) -> Faults:
    link, state = case.link, case.saga and case.saga.state
    linked = next((each for each in case.payments if link and each.id == link.payment_id), None)
    for each in case.payments:
        if each is not linked and each.status in LIVE and not (linked and linked.status in LIVE):
            what = f"a payment of {dollars(each.amount_cents)} that is {each.status}"
            yield Damage.INCONSISTENT, f"is not linked to {what}"
    never_paid = link and not link.payment_id  # the undo got there first
    if order.finished_at and not (linked or never_paid or case.paid_elsewhere):
        yield Damage.INCONSISTENT, "has no link to a payment that the provider knows"
    done = ["authorize", "capture"] if state is State.COMPLETED else ["authorize"]
    for text in _inbox(case, case.all(payments.InboxRow), done, ["authorize"], "void"):
        yield Damage.INCONSISTENT, f"{text} in payments"


def stock(case: Case, order: Order) -> Faults:
    hold, rows = case.hold, case.all(inventory.InboxRow)
    done = {row.step for row in rows if row.outcome == DONE}
    for text in _inbox(case, rows, ["hold", "commit"], ["hold", "commit"], "release"):
        yield Damage.INCONSISTENT, f"{text} in inventory"
    if bool(hold) != ("hold" in done):
        yield Damage.INCONSISTENT, f"has {'a' if hold else 'no'} hold, unlike inventory's inbox"
    if hold:
        fits = {
            HoldState.HELD: not done & {"commit", "release"},
            HoldState.COMMITTED: "commit" in done and "release" not in done,
            HoldState.RELEASED: "release" in done,
            HoldState.EXPIRED: "commit" not in done,
        }
        if not fits[hold.state] or bool(hold.expires_at) != (hold.state is HoldState.HELD):
            yield Damage.INCONSISTENT, f"has a hold that is {hold.state}, unlike its steps"


def returns(case: Case, order: Order) -> Faults:
    steps = (row.step.split() for row in case.all(inventory.InboxRow) if row.outcome == DONE)
    returned = {step[1] for step in steps if step[0] == "return"}
    units = (case.hold and case.hold.returned) or {}
    for refund in case.all(Refund):
        due, made = bool(refund.restock and refund.paid_at), refund.id in returned
        same_units = units.get(refund.id, refund.restock) == refund.restock
        if not same_units or (made != due and not (due and refund.due_at)):  # or it is on its way
            what = f"a refund of {dollars(refund.amount_cents)}"
            yield Damage.INCONSISTENT, f"has {what} whose returned units inventory does not confirm"
    if {*returned, *units} - {refund.id for refund in case.all(Refund)}:
        yield Damage.INCONSISTENT, "had units put back for a refund of which it has no record"


def _inbox(
    case: Case, rows: Sequence[InboxColumns], steps: list[str], undone: list[str], undo: str
) -> Iterator[str]:
    """`steps` are done once the saga is approved. `undo` leaves a tombstone on each of `undone`."""
    state = case.saga and case.saga.state
    done = {row.step for row in rows if row.outcome == DONE}
    tombstones = {row.step for row in rows if row.undone_at}
    for row in rows:
        if row.outcome not in (DONE, *Reason) and not (row.undone_at and not row.outcome):
            yield f"has the unknown outcome {row.outcome!r} for {row.step!r}"
    expected = steps if state in APPROVED else [undo] if state is State.CANCELLED else []
    yield from (f"has no record of {step!r}" for step in expected if step not in done)
    if state is State.CANCELLED and tombstones != set(undone):
        yield "is cancelled, and has the wrong tombstones"
    if state not in UNDOING and (tombstones or undo in done):
        yield "is not cancelled, and was undone"
