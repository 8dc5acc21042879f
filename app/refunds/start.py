"""Starting a refund: one transaction in the orders database. Its saga does the rest."""

from steps.orders import book
from steps.orders.models import Order, Refund, orders
from steps.orders.refund_requests import RefundRequest, accept
from tasks import outbox
from tasks.refunds import message_for


def start_refund(order: Order, request: RefundRequest, key: str) -> tuple[Refund, bool]:
    """The key's refund, and whether this request made it."""
    with orders.begin() as session:
        refund, is_new = accept(session, order, request, key)
        if is_new:
            outbox.send(session, order.id, message_for(refund, book.snapshot(order)))
    return refund, is_new


def preview_refund(order: Order, request: RefundRequest, key: str) -> RefundRequest:
    """The request with its amount filled in. It meets the same checks, and nothing is kept."""
    with orders.begin() as session:
        cents = accept(session, order, request, key)[0].amount_cents
        session.rollback()
    return request.model_copy(update={"amount_cents": cents})
