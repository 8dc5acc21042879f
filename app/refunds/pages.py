"""The refunds of an order's operations page. A refund is shown for review before it is made."""

from dataclasses import dataclass

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import func, select

from app.ops.login import login_required
from app.orders import find_order
from app.progress.interventions import Act, record
from app.refunds.start import preview_refund, start_refund
from app.storefront.sandbox_views import provider_is_sandbox
from app.web.inputs import cents_of, form_fields, form_key
from app.web.outages import unless_down
from app.web.problems import Problem, problem_of
from steps.choices import unknown_choices_as_text
from steps.clock import from_now
from steps.context import timing
from steps.money import dollars
from steps.orders import book
from steps.orders.models import Order, Refund, RefundState, StatementDue, orders
from steps.orders.refund_requests import RefundRequest, units_left
from steps.orders.requests import BadOrder
from tasks import outbox
from tasks.refunds import ask_for_statement, message_for

blueprint = Blueprint("refunds", __name__, url_prefix="/ops/orders/<order_id>")
blueprint.before_request(login_required)
blueprint.add_app_template_global(provider_is_sandbox)


@dataclass(frozen=True)
class Panel:
    refunds: list[Refund]
    cents_left: int
    units_left: dict[str, int]
    asking: bool  # the provider has yet to say what it has


@blueprint.app_template_global()
def refunds_panel(order: Order) -> Panel | None:
    """A shop that leaves these routes out of its wiring has no such panel."""
    return unless_down("orders database", lambda: _read(order))


@blueprint.get("/refunds/review")
def review(order_id: str) -> ResponseReturnValue:
    order = find_order(order_id)
    try:
        if _is_out_of_date(order):
            return _review_page(order, overtaken=True), 409
        return _review_page(order, wanted=preview_refund(order, _typed(order), _key()))
    except (Problem, BadOrder) as error:
        return _refuse(order, error)


@blueprint.post("/refunds")
def create(order_id: str) -> ResponseReturnValue:
    order = find_order(order_id)
    try:
        if _is_out_of_date(order):
            return _review_page(order, overtaken=True), 409
        refund, is_new = start_refund(order, _typed(order), _key())
    except (Problem, BadOrder) as error:
        return _refuse(order, error)
    if not is_new:
        return _review_page(order, overtaken=True), 409
    return _back(order_id, f"A refund of {dollars(refund.amount_cents)} was accepted.")


@blueprint.post("/refunds/<refund_id>/resend")
def resend(order_id: str, refund_id: str) -> ResponseReturnValue:
    """Send now what the sweep would send later. It also takes up a refund that was dismissed."""
    order = book.snapshot(find_order(order_id), resent=True)
    ours = select(Refund).filter_by(order_id=order.id, id=refund_id).with_for_update()
    with orders.begin() as session:
        refund = session.scalar(ours) if refund_id.isprintable() else None
        unfinished = refund and (refund.due_at or refund.state is RefundState.REQUESTED)
        if refund and unfinished and record(session, order.id, Act.RESENT_REFUND, key=form_key()):
            refund.due_at = from_now(timing.resend_after_s)
            outbox.send(session, order.id, message_for(refund, order))
    if unfinished:
        return _back(order_id, "The refund was queued again. It cannot be paid twice.")
    return _back(order_id, "Nothing is left to send for that refund.", "warn")


@blueprint.post("/statement")
def ask_the_provider(order_id: str) -> ResponseReturnValue:
    """For a refund or a dispute whose webhook never came."""
    order = book.snapshot(find_order(order_id))
    with orders.begin() as session:
        ask_for_statement(session, order)
    return _back(order_id, "The shop is asking the provider for this order's refunds and disputes.")


def _key() -> str:
    """The form says how many refunds its page showed, and that is its idempotency key.

    So a double click, the Back button, and two operators who saw the same page make one refund.
    """
    return f"the form after {_seen()} refunds"


def _seen() -> int:
    text = request.values.get("seen", "")
    if not (text.isdecimal() and len(text) < 10):
        raise Problem(400, "Idempotency-Key", "it is incomplete. Fill it in again")
    return int(text)


def _is_out_of_date(order: Order) -> bool:
    with orders.read() as session:
        return _seen() != session.scalar(select(func.count()).where(Refund.order_id == order.id))


def _typed(order: Order) -> RefundRequest:
    typed = {
        each.sku: request.values.get(f"restock-{each.sku}", "").strip() for each in order.lines
    }
    lines = [{"sku": sku, "quantity": units} for sku, units in typed.items() if units.lstrip("0")]
    amount = request.values.get("amount", "").strip()
    cents = cents_of(amount, "amount") if amount else None
    return form_fields(RefundRequest, {"amount_cents": cents, "restock": lines})


def _refuse(order: Order, error: Problem | BadOrder) -> ResponseReturnValue:
    if isinstance(error, BadOrder) and _is_out_of_date(order):  # a colleague was a moment quicker
        return _review_page(order, overtaken=True), 409
    problem = problem_of(error) if isinstance(error, BadOrder) else error
    return _review_page(order, problem=problem), problem.status


def _review_page(order: Order, **outcome: object) -> str:
    return render_template("ops/refund_review.html", order=order, panel=_read(order), **outcome)


def _back(order_id: str, message: str, tone: str = "good") -> ResponseReturnValue:
    flash(message, tone)
    return redirect(url_for("ops.order", order_id=order_id), 303)


def _read(order: Order) -> Panel:
    with unknown_choices_as_text(), orders.read() as session:
        oldest_first = select(Refund).filter_by(order_id=order.id).order_by(Refund.created_at)
        refunds = list(session.scalars(oldest_first))
        asking = session.scalar(select(StatementDue.id).filter_by(order_id=order.id).limit(1))
        units = units_left(session, order)
    promised = sum(each.amount_cents for each in refunds if each.state is not RefundState.FAILED)
    cents = max(order.total_cents - order.disputed_cents - promised, 0)
    return Panel(refunds, cents, units, bool(asking))
