"""Starting to compensate a saga, whether for a refusal, a deadline or a customer's cancel."""

import logging

from sqlalchemy.orm import Session

from steps.orders import saga
from steps.orders.models import State, orders
from steps.outcomes import Reason
from steps.snapshot import OrderSnapshot
from tasks import outbox
from tasks.base import task
from tasks.chain import messages_for

PIVOT = "capture_card"

log = logging.getLogger(__name__)


def compensate(
    session: Session, order: OrderSnapshot, reason: Reason, source: State = State.STARTED
) -> bool:
    """Change the state and queue the undos, together. False means that it was too late."""
    if started := saga.compensate(session, order.id, reason, source):
        outbox.send(session, order.id, *messages_for(State.COMPENSATING, order))
    return started


@task("orders")
def step_refused(order: OrderSnapshot, step: str, reason: str) -> None:
    """Once the payment is approved, only a refusal of the pivot can start compensation."""
    log.info("%r was refused: %r", step, reason)
    source = State.PAYMENT_APPROVED if step == PIVOT else State.STARTED
    with orders.begin() as session:
        compensate(session, order, Reason(reason), source)
