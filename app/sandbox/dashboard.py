"""What someone could do in the provider's dashboard, or at the bank, without the shop's code."""

from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue

from app.ops.login import login_required
from app.orders import find_order
from app.sandbox import events
from app.stand_ins import refunds
from app.storefront.sandbox_views import statement
from app.web.inputs import form_key
from app.web.problems import Problem
from steps.context import provider
from steps.provider import Rejected, Status

blueprint = Blueprint("dashboard", __name__)
blueprint.before_request(login_required)


@blueprint.post("/ops/orders/<order_id>/sandbox")
def act(order_id: str) -> ResponseReturnValue:
    payments = statement(find_order(order_id).id) or ()
    if not (paid := next((each for each in payments if each.status is Status.CAPTURED), None)):
        raise Problem(404, "id", "the sandbox has taken no money for this order")
    try:
        events.send(_do(request.form.get("action", ""), paid.id), paid.id)
    except Rejected as rejection:
        flash(f"The provider says: {rejection}.", "bad")
    return redirect(url_for("ops.order", order_id=order_id), 303)


def _do(action: str, payment_id: str) -> str:
    """Returns the type of the event that it causes."""
    match action:
        case "refund":
            provider.refund_part(payment_id, 100, None, form_key())
            return "refund.created"
        case "fail":
            refunds.fail_latest(payment_id)
            return "refund.failed"
        case "dispute":
            refunds.dispute(payment_id)
            return "charge.dispute.created"
    raise Problem(422, "action", "it must be refund, fail or dispute")
