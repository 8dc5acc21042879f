"""The saga's state machine. Every move is a compare-and-set, so of two messages that
race or repeat, one wins and the other changes nothing.

    STARTED -> PAYMENT_APPROVED -> COMPLETED
       |              |
       +--------------+-> COMPENSATING -> CANCELLED
"""

from sqlalchemy import update
from sqlalchemy.orm import Session

from steps.clock import from_now, now
from steps.context import timing
from steps.database import changed
from steps.orders import book
from steps.orders.models import Saga, State, Undo
from steps.outcomes import Reason, Undone


def start(session: Session, order_id: str) -> None:
    deadline, due_at = from_now(timing.deadline_s), from_now(timing.resend_after_s)
    session.add(Saga(order_id=order_id, deadline=deadline, due_at=due_at))


def approve(session: Session, order_id: str) -> None:
    """The point of no return for deadlines and cancels. Raises Undone if one came first."""
    if _move(session, order_id, State.STARTED, State.PAYMENT_APPROVED, approved_at=now()):
        return
    if session.get_one(Saga, order_id).state not in (State.PAYMENT_APPROVED, State.COMPLETED):
        raise Undone("approve")


def complete(session: Session, order_id: str) -> bool:
    """Confirm the order. False means that the saga had already moved on."""
    if moved := _move(session, order_id, State.PAYMENT_APPROVED, State.COMPLETED):
        book.confirm(session, order_id)
    return moved


def compensate(session: Session, order_id: str, reason: Reason, source: State) -> bool:
    """Start compensating. False means that it was not in the state `source`."""
    details = {"reason": reason, "compensating_at": now()}
    return _move(session, order_id, source, State.COMPENSATING, **details)


def record_undo(session: Session, order_id: str, undo: Undo) -> None:
    """Each undo has its own flag. A count would take one undo, reported twice, for both."""
    saga = session.get_one(Saga, order_id, with_for_update=True)
    if saga.state is not State.COMPENSATING:
        return
    if undo not in saga.undone:
        setattr(saga, undo.column, now())
    if saga.undone == set(Undo):
        saga.state, saga.due_at = State.CANCELLED, None
        book.cancel(session, order_id, saga.reason)


def _move(session: Session, order_id: str, source: State, target: State, **also: object) -> bool:
    due_at = from_now(timing.resend_after_s)
    saga = update(Saga).filter_by(order_id=order_id, state=source)
    return changed(session, saga.values(state=target, due_at=due_at, resends=0, **also))
