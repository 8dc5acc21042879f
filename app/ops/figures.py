"""The overview's counts and chart."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from flask import current_app
from kombu.exceptions import OperationalError
from sqlalchemy import Select, case, func, select

from app.web.outages import read_rows, unless_down
from steps.choices import unknown_choices_as_text
from steps.clock import now
from steps.database import Database
from steps.orders.models import Order, OrderStatus, OutboxRow, Saga, State, orders
from tasks.broker import longest_queue

MOST = 50_000  # no figure reads more rows than this
CHART_MINUTES = 30
MINUTE = timedelta(minutes=1)


@dataclass(frozen=True)
class Backlog:
    unsent: int
    oldest: datetime | None


def count(database: Database, rows: Select[Any]) -> int | None:
    """Up to MOST. Order `rows` as their index is, or the planner may prefer to read the table."""
    found = read_rows(database, select(func.count()).select_from(rows.limit(MOST).subquery()))
    return found[0] if found else None


def counts_by_state() -> dict[str, int | None]:
    sagas = select(Saga.state).order_by(Saga.deadline)
    return {state: count(orders, sagas.filter_by(state=state)) for state in State}


def counts_by_status() -> dict[str, int | None]:
    placed = select(Order.status).order_by(Order.created_at)
    return {status: count(orders, placed.filter_by(status=status)) for status in OrderStatus}


def orders_by_minute() -> dict[datetime, Counter[OrderStatus]]:
    """For each recent minute, what has become of the orders that were placed in it."""
    current = now().replace(second=0, microsecond=0)
    starts = [current - ago * MINUTE for ago in range(CHART_MINUTES)]
    ago = case(*((Order.created_at >= start, index) for index, start in enumerate(starts)))
    recent = select(ago.label("ago"), Order.status).where(Order.created_at >= starts[-1])
    window = recent.order_by(Order.created_at.desc()).limit(MOST).subquery()
    minutes: dict[datetime, Counter[OrderStatus]] = {each: Counter() for each in reversed(starts)}
    with unknown_choices_as_text(), orders.read() as session:
        for index, status, placed in session.execute(
            select(window, func.count()).group_by(*window.c)
        ):
            minutes[starts[index]][status] = placed
    return minutes


def outbox_backlog() -> Backlog | None:
    """None if the orders database is down."""
    unsent = select(OutboxRow.created_at).filter_by(sent_at=None).order_by(OutboxRow.id)
    oldest = read_rows(orders, unsent.limit(1))
    if oldest is None:
        return None
    return Backlog(count(orders, unsent) or 0, oldest[0] if oldest else None)


def queued_messages() -> int | None:
    """The longest queue, or None if the broker is down."""
    return unless_down("broker", _ask_the_broker)


def _ask_the_broker() -> int:
    """A connection that breaks half-way raises the errors of Redis's or RabbitMQ's own client."""
    broker = current_app.extensions["celery"].connection_for_read()
    try:
        return longest_queue()
    except (*broker.connection_errors, *broker.channel_errors) as error:
        raise OperationalError(error) from error
