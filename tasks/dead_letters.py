"""A message that can never succeed is parked, with an alert, until a person replays it."""

import json
import logging
from typing import Any

from celery import signature
from kombu.utils.json import dumps
from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from steps.clock import now
from steps.database import insert_new
from steps.orders import confirmation
from steps.tables import refund_in
from tasks.envelope import AnyTask, message_of, order_id_of
from tasks.services import service_of

MAIL = "orders.send_confirmation"

alerts = logging.getLogger("sagashop.alerts")


def letter_name(task_name: str, args: object) -> str:
    """Without the refund's id, an order's second failed refund would overwrite its first."""
    return f"{task_name} {refund_in(args)}".strip()


def park(session: Session, order_id: str, name: str, message: dict[str, Any], cause: str) -> None:
    """One letter for each piece of work, however often it fails. `name` picks the service."""
    table = service_of(name).dead_letters
    message = json.loads(dumps(message), parse_constant=str)  # PostgreSQL's JSON has no NaN
    key = {"order_id": order_id, "task": letter_name(name, message.get("args"))}
    letter = {"message": message, "cause": cause, "parked_at": now(), "closed_at": None}
    if not insert_new(session, table, **key, **letter):
        session.execute(update(table).filter_by(**key).values(letter))
    alerts.error("parked %r for order %r: %s", name, order_id, cause)


def park_task(task: AnyTask, cause: str) -> None:
    """Park the message that `task` is handling, in its own service's database."""
    with service_of(task.name).database.begin() as session:
        park(session, order_id_of(task), task.name, message_of(task), cause)


def close(session: Session, order_id: str, name: str) -> None:
    letter = update(service_of(name).dead_letters).filter_by(order_id=order_id, task=name)
    session.execute(letter.filter_by(closed_at=None).values(closed_at=now()))


def close_task(session: Session, task: AnyTask) -> None:
    """Close the letter of the message that `task` is handling, if it has one."""
    close(session, order_id_of(task), letter_name(task.name, task.request.args))


def replay(order_id: str, name: str) -> bool:
    """Send a parked message again, with a clean record. False means that none is open."""
    service = service_of(name)
    with service.database.begin() as session:
        letter = session.get(service.dead_letters, (order_id, name), with_for_update=True)
        if letter is None or letter.closed_at:
            return False
        session.execute(delete(service.deaths).filter_by(order_id=order_id, task=letter.task_name))
        if name == MAIL:
            confirmation.resume(session, order_id)
        signature(letter.message).apply_async()  # if this raises, the letter stays open
        letter.closed_at = now()
    return True
