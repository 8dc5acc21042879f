"""The address to which the provider posts events. It posts each again until it gets a 2xx."""

import logging

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from app.webhooks import event, signatures
from app.webhooks.handler import handle
from steps.orders.models import Order, orders

MAX_BODY_BYTES = 1024 * 1024  # other software's events come here too, and some are large

alerts = logging.getLogger("sagashop.alerts")
blueprint = Blueprint("webhooks", __name__)


@blueprint.post("/webhooks/stripe")
def stripe() -> ResponseReturnValue:
    request.max_content_length = MAX_BODY_BYTES
    receive(request.get_data(), request.headers.get(signatures.HEADER, ""))
    return {"received": True}


def receive(body: bytes, signature: str) -> None:
    signatures.verify(body, signature)
    if (ours := event.read(body)) and _has_order(ours):
        handle(ours)


def _has_order(ours: event.Event) -> bool:
    """After a restore it may be gone, and then no repeat of the event can help."""
    with orders.read() as session:
        if session.get(Order, ours.order_id):
            return True
    alerts.error("the provider says %r of order %s, which is unknown", ours.type, ours.order_id)
    return False
