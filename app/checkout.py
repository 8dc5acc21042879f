"""Placing an order: one transaction in the orders database. The saga does the rest."""

from app.order_ids import id_for
from steps.orders import book, keys, saga
from steps.orders.models import orders
from steps.orders.requests import OrderRequest, Placed
from tasks import outbox
from tasks.chain import checkout


def place_order(request: OrderRequest, key: str) -> Placed:
    with orders.begin() as session:
        if first_reply := keys.claim(session, request, key):
            return Placed(order=first_reply, replayed=True)
        order = book.create(session, request, key, id_for(session, request, key))
        saga.start(session, order.id)
        outbox.send(session, order.id, checkout(book.snapshot(order, is_new=True)))
        reply = book.reply(order)
        keys.store(session, request, key, reply)
    return Placed(order=reply)
