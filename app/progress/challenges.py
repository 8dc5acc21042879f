"""Which orders wait for their customer, who has to answer the bank's 3-D Secure challenge."""

from collections.abc import Collection

from sqlalchemy import select

from app.web.outages import read_rows, unless_down
from steps.clock import now
from steps.orders.models import Order, OrderStatus, Saga, State, orders
from steps.orders.requests import NextAction
from steps.payments.challenges import read_challenges


def open_challenges(order_ids: Collection[str]) -> dict[str, str]:
    """The bank's page, by order. There are none while the payments database is down."""
    return unless_down("payments database", lambda: read_challenges(order_ids)) or {}


def next_action(order: Order) -> NextAction | None:
    if order.status is OrderStatus.PENDING and (url := open_challenges([order.id]).get(order.id)):
        # In another state it is being cancelled, and the void has yet to run.
        started = select(Saga.deadline).filter_by(order_id=order.id, state=State.STARTED)
        if deadline := read_rows(orders, started.where(Saga.deadline > now())):
            return NextAction(url=url, expires_at=deadline[0])
    return None
