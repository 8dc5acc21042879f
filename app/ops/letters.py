"""The open dead letters of every service that answers."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ColumnElement, Select, select

from app.ops.figures import count
from app.web.outages import read_rows
from steps.orders.models import Refund, Saga, State, StatementDue, orders
from steps.orders.refund_debts import REFUND_FAILED
from steps.tables import DeadLetterColumns
from tasks.dead_letters import MAIL
from tasks.services import SERVICES, Service

PAY_REFUND, REFUND_MAIL = "payments.pay_refund", "orders.send_refund_mail"
MAY_BE_GIVEN_UP = (MAIL, PAY_REFUND, REFUND_MAIL, REFUND_FAILED)
OF_REFUNDS = ("payments.read_statement", "orders.record_statement", "inventory.put_back_stock")


def open_letters(limit: int) -> list[DeadLetterColumns]:
    """Up to `limit` from each service, the oldest first."""
    letters: list[DeadLetterColumns] = []
    for service in SERVICES.values():
        table = service.dead_letters
        oldest = _open(service).order_by(table.parked_at, table.order_id, table.task).limit(limit)
        letters += read_rows(service.database, oldest) or ()
    return sorted(letters, key=lambda letter: letter.parked_at)


def count_letters() -> int:
    return sum(count(service.database, _open(service)) or 0 for service in SERVICES.values())


def dismissible(letters: Iterable[DeadLetterColumns]) -> list[DeadLetterColumns]:
    """Those that stay closed: either the sweep does not send them, or Dismiss can stop it."""
    letters = list(letters)
    ids = [letter.order_id for letter in letters]
    unfinished = _orders_with(ids, Saga, Saga.due_at.is_not(None), Saga.state != State.COMPLETED)
    refunding = _orders_with(ids, Refund, Refund.due_at.is_not(None))
    refunding |= _orders_with(ids, StatementDue)
    return [
        letter
        for letter in letters
        if letter.task_name in MAY_BE_GIVEN_UP
        or letter.order_id not in (refunding if letter.task_name in OF_REFUNDS else unfinished)
    ]


def _orders_with(ids: list[str], table: Any, *conditions: ColumnElement[bool]) -> set[str]:
    rows = select(table.order_id).where(table.order_id.in_(ids), *conditions)
    return set(read_rows(orders, rows) or ())


def _open(service: Service) -> Select[Any]:
    return select(service.dead_letters).filter_by(closed_at=None)
