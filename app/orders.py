"""Accepting an order and finding one, for the API and the pages alike."""

from flask import current_app
from sqlalchemy import bindparam, select

from app.checkout import place_order
from app.web.problems import Problem
from steps.choices import unknown_choices_as_text
from steps.context import provider
from steps.orders.models import IdempotencyKey, Order, orders
from steps.orders.requests import BadOrder, OrderRequest, Placed

_KNOWN = select(IdempotencyKey.key).filter_by(email=bindparam("owner"), key=bindparam("name"))


def accept_order(order: OrderRequest, key: str) -> Placed:
    if not provider.accepts(order.payment_method):
        raise BadOrder("payment_method", f"the provider knows no card {order.payment_method}")
    if current_app.extensions["admission"].is_full() and not _is_known(order, key):
        raise Problem(503, "shop", "the shop is too busy to finish this order in time. Try again")
    return place_order(order, key)


def _is_known(order: OrderRequest, key: str) -> bool:
    """A repeat of an accepted order must get its answer, or the customer would order again.

    Every refusal pays for this, so it does without a session, which would double its cost.
    """
    with orders.engine.connect().execution_options(reading=True) as connection:
        return connection.scalar(_KNOWN, {"owner": order.key_owner, "name": key}) is not None


def find_order(order_id: str) -> Order:
    with unknown_choices_as_text(), orders.read() as session:
        if order_id.isalnum() and (found := session.get(Order, order_id)):
            return found
    raise Problem(404, "id", "there is no such order")
