"""The saga: its steps, its undos, and which of them each state calls for."""

from typing import Any

from celery import chain
from celery.canvas import Signature

from steps.inventory import holds
from steps.orders import confirmation, saga
from steps.orders.models import State, Undo, orders
from steps.payments import card
from steps.snapshot import OrderSnapshot
from tasks import outbox
from tasks.base import task
from tasks.outcomes import step


def checkout(order: OrderSnapshot) -> Signature[Any]:
    """Steps that are cheap to undo come first. Nothing is undone after the capture."""
    return chain(
        hold_stock.si(order),
        authorize_card.si(order),
        commit_stock.si(order),
        approve.si(order),  # from here on, neither a cancel nor the sweep can undo the order
        capture_card.si(order),  # the pivot: once it succeeds, the saga only goes forward
        complete.si(order),
    )


def messages_for(state: State, order: OrderSnapshot) -> list[Signature[Any]]:
    """What moves a saga on from this state. Any of it can safely be sent twice."""
    match state:
        case State.STARTED:
            return [checkout(order)]
        case State.PAYMENT_APPROVED:
            return [chain(capture_card.si(order), complete.si(order))]
        case State.COMPLETED:
            return [send_confirmation.si(order)]
        case State.COMPENSATING:  # a chain for each undo, so that none can hold back another
            return [
                chain(undo_payment.si(order), record_undo.si(order, Undo.PAYMENT)),
                chain(undo_stock.si(order), record_undo.si(order, Undo.STOCK)),
            ]
    return []


@step("inventory")
def hold_stock(order: OrderSnapshot) -> None:
    holds.hold(order)


@step("payments")
def authorize_card(order: OrderSnapshot) -> None:
    card.authorize(order)


@step("inventory")
def commit_stock(order: OrderSnapshot) -> None:
    holds.commit(order)


@step("orders")
def approve(order: OrderSnapshot) -> None:
    with orders.begin() as session:
        saga.approve(session, order.id)


@step("payments")
def capture_card(order: OrderSnapshot) -> None:
    card.capture(order)


@step("orders")
def complete(order: OrderSnapshot) -> None:
    with orders.begin() as session:
        if saga.complete(session, order.id):
            outbox.send(session, order.id, *messages_for(State.COMPLETED, order))


@task("orders")
def send_confirmation(order: OrderSnapshot) -> None:
    confirmation.send(order.id)


@task("payments")
def undo_payment(order: OrderSnapshot) -> None:
    card.void(order)


@task("inventory")
def undo_stock(order: OrderSnapshot) -> None:
    holds.release(order)


@task("orders")
def record_undo(order: OrderSnapshot, undo: str) -> None:
    with orders.begin() as session:
        saga.record_undo(session, order.id, Undo(undo))
