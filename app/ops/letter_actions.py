"""Replay and Dismiss. Each returns what really happened, as a message and its tone."""

import logging

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.ops.letters import PAY_REFUND, REFUND_MAIL, dismissible
from app.progress.interventions import Act, record
from app.web.outages import OUTAGES, parts_down, read_rows, unless_down
from app.web.wording import utc
from steps.clock import now
from steps.database import changed
from steps.orders.models import Intervention, Refund, RefundState, Saga, State, orders
from steps.tables import DeadLetterColumns
from tasks import dead_letters
from tasks.services import service_of

log = logging.getLogger(__name__)


def replay(order_id: str, task: str) -> tuple[str, str]:
    try:
        replayed = dead_letters.replay(order_id, task)
    except OUTAGES:
        log.exception("a replay failed")
        return "The broker or a database did not answer, so the message is still parked.", "bad"
    except Exception:  # a message may have been parked just because it cannot be sent
        log.exception("a replay failed")
        return "That message cannot be sent, so it is still parked. The log says why.", "bad"
    if not replayed:
        return _already_closed(order_id, task), "warn"
    _record(order_id, Act.REPLAYED, task)
    return "The message was sent again. What comes of it is shown below.", "good"


def dismiss(order_id: str, task: str) -> tuple[str, str]:
    service, key = service_of(task), {"order_id": order_id, "task": task, "closed_at": None}
    parked = read_rows(service.database, select(service.dead_letters).filter_by(**key)) or []
    allowed = dismissible(parked)
    if parts_down():
        return f"The {parts_down()[0]} did not answer, so nothing was dismissed.", "bad"
    if parked and not allowed:
        return "Nothing was dismissed: this has to be done, so the sweep would send it.", "bad"
    letter = update(service.dead_letters).filter_by(**key).values(closed_at=now())
    with service.database.begin() as session:
        dismissed = bool(parked) and changed(session, letter)
        if dismissed and service.database is orders:
            _stop_resending(session, parked[0])
        elif dismissed:  # this commits first, so a crash leaves the letter in sight
            with orders.begin() as in_orders:
                _stop_resending(in_orders, parked[0])
    if not dismissed:
        return _already_closed(order_id, task), "warn"
    _record(order_id, Act.DISMISSED, task)
    return "The message was dismissed, and will not be sent.", "good"


def _stop_resending(session: Session, letter: DeadLetterColumns) -> None:
    """Or the sweep would send the message after all."""
    refund = update(Refund).filter_by(id=letter.refund_id).values(due_at=None)
    if letter.task_name == dead_letters.MAIL:
        saga = update(Saga).filter_by(order_id=letter.order_id, state=State.COMPLETED)
        session.execute(saga.values(due_at=None))
    elif letter.task_name == REFUND_MAIL:
        session.execute(refund)
    elif letter.task_name == PAY_REFUND:  # its amount stays reserved, since it may have been paid
        session.execute(refund.filter_by(state=RefundState.REQUESTED))


def _record(order_id: str, act: Act, task: str) -> None:
    """The letter is closed by now, so an outage here must not be reported as its failure."""

    def write() -> None:
        with orders.begin() as session:
            record(session, order_id, act, task)

    unless_down("orders database", write)


def _already_closed(order_id: str, task: str) -> str:
    service, key = service_of(task), {"order_id": order_id, "task": task}
    parked = read_rows(service.database, select(service.dead_letters.parked_at).filter_by(**key))
    acts = read_rows(orders, select(Intervention).filter_by(**key).order_by(Intervention.at))
    if parked and acts and acts[-1].at >= parked[0]:
        last = acts[-1]
        return f"That message is no longer parked: it was already {last.action}, at {utc(last.at)}."
    return "That message is no longer parked, so nothing was done."
