"""Placing an order, from start to finish, inside the web request."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from steps.charging import provider
from steps.database import db
from steps.inventory import stock
from steps.orders import book, confirmation
from steps.orders.models import Order, orders
from steps.orders.requests import OrderRequest, Placed
from steps.outcomes import Reason, Refused
from steps.provider import Rejected
from steps.snapshot import OrderSnapshot

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")


def transactional(function: Callable[P, T]) -> Callable[P, T]:
    """Commit everything that the function wrote, or, if it raises, nothing."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            result = function(*args, **kwargs)
            db.session.commit()
        except BaseException:
            db.session.rollback()
            raise
        return result

    return run


def place_order(request: OrderRequest, key: str) -> Placed:
    try:
        order_id = sell(request, key)
    except Refused as refusal:
        order_id = record_refusal(request, key, refusal.reason)
    else:
        send_confirmation(order_id)
    return current(order_id)


@transactional
def sell(request: OrderRequest, key: str) -> str:
    order = book.snapshot(book.create(db.session(), request, key))
    stock.move(db.session(), order.quantities, "available", "sold")
    book.confirm(db.session(), order.id)
    charge_card(order)  # last, because a rollback cannot reach the provider
    return order.id


@transactional
def record_refusal(request: OrderRequest, key: str, reason: Reason) -> str:
    """The rollback took the order too, and the customer is owed an answer."""
    order = book.create(db.session(), request, key)
    book.cancel(db.session(), order.id, reason)
    return order.id


def charge_card(order: OrderSnapshot) -> None:
    try:
        provider.charge(order.id, order.total_cents, order.payment_method)
    except Rejected as rejection:
        raise Refused(Reason.CARD_DECLINED) from rejection


def send_confirmation(order_id: str) -> None:
    try:
        confirmation.send(order_id)
    except Exception:
        log.exception("order %s is confirmed, but its mail was not sent", order_id)


def current(order_id: str) -> Placed:
    with orders.read() as session:
        return Placed(order=book.reply(session.get_one(Order, order_id)))
