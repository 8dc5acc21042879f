"""Placing an order, from start to finish, inside the web request."""

import logging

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


def place_order(request: OrderRequest, key: str) -> Placed:
    order = book.snapshot(book.create(db.session(), request, key))
    db.session.commit()
    try:
        stock.move(db.session(), order.quantities, "available", "sold")
        db.session.commit()
        charge_card(order)
    except Refused as refusal:
        book.cancel(db.session(), order.id, refusal.reason)
        db.session.commit()
    else:
        book.confirm(db.session(), order.id)
        db.session.commit()
        send_confirmation(order.id)
    return current(order.id)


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
