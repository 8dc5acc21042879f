"""The saga's own step functions, called in a row, with no queue and no outbox.

Called as they are, they are the floor: a crash loses the order. `wrap` lets a workflow
engine put its checkpoint round each, so that it runs the very same code.
"""

from collections.abc import Callable
from typing import Any

from steps.inventory import holds
from steps.orders import book, confirmation, saga
from steps.orders.models import State, Undo, orders
from steps.orders.requests import OrderRequest
from steps.outcomes import Reason, Refused
from steps.payments import card
from steps.snapshot import OrderSnapshot

Call = Callable[..., Any]


def checkout_with(wrap: Callable[[Call], Call]) -> Callable[[OrderRequest, str], None]:
    take_order, give_up, mail = wrap(accept), wrap(compensate), wrap(confirmation.send)
    steps = holds.hold, card.authorize, holds.commit, approve, card.capture, complete
    forward = [wrap(_answering(step, number)) for number, step in enumerate(steps)]
    undos = [wrap(undo_payment), wrap(undo_stock)]

    def checkout(request: OrderRequest, key: str) -> None:
        order = take_order(request, key)
        for step in forward:
            if reason := step(order):
                give_up(order, reason)
                for undo in undos:
                    undo(order)
                return
        mail(order.id)

    return checkout


def accept(request: OrderRequest, key: str) -> OrderSnapshot:
    """`place_order` without the outbox row and the stored key, which a workflow's id replaces."""
    with orders.begin() as session:
        order = book.create(session, request, key)
        saga.start(session, order.id)
    return book.snapshot(order, is_new=True)


def approve(order: OrderSnapshot) -> None:
    with orders.begin() as session:
        saga.approve(session, order.id)


def complete(order: OrderSnapshot) -> None:
    with orders.begin() as session:
        saga.complete(session, order.id)


def compensate(order: OrderSnapshot, reason: Reason) -> None:
    """The load's only refusal is a declined card, which comes before the approval."""
    with orders.begin() as session:
        saga.compensate(session, order.id, reason, State.STARTED)


def undo_payment(order: OrderSnapshot) -> None:
    card.void(order)
    with orders.begin() as session:
        saga.record_undo(session, order.id, Undo.PAYMENT)


def undo_stock(order: OrderSnapshot) -> None:
    holds.release(order)
    with orders.begin() as session:
        saga.record_undo(session, order.id, Undo.STOCK)


def _answering(step: Callable[[OrderSnapshot], None], number: int) -> Call:
    """A refusal as a value, which an engine stores more cheaply than an exception."""

    def answer(order: OrderSnapshot) -> Reason | None:
        try:
            step(order)
        except Refused as refusal:
            return refusal.reason
        return None

    answer.__qualname__ = f"step_{number}"
    return answer
