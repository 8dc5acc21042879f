"""The orders that this browser has placed, for the front page."""

from flask import session
from sqlalchemy import select

from app.progress.challenges import next_action
from app.web.outages import read_rows
from steps.orders.models import Order, orders
from steps.orders.requests import NextAction


def latest_orders() -> list[tuple[Order, NextAction | None]]:
    """The newest first, each with what its bank is waiting for, if anything."""
    ids = session.get("orders", [])
    found = read_rows(orders, select(Order).where(Order.id.in_(ids))) if ids else None
    newest_first = sorted(found or (), key=lambda order: ids.index(order.id))
    return [(order, next_action(order)) for order in newest_first]
