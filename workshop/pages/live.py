"""`/lab`: break the running shop, buy something, and watch."""

from secrets import token_hex
from typing import Any

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from app import catalogue
from app.ops.books import check_books
from app.orders import accept_order
from app.progress import progress_of
from app.progress.challenges import next_action
from app.storefront.sandbox_views import offered_cards, statement
from app.web.inputs import form_fields, idempotency_key
from app.web.outages import read_rows, unless_down
from app.web.problems import Problem
from steps.inventory import shelf
from steps.orders.models import Order, orders
from steps.orders.requests import OrderRequest
from workshop import flags
from workshop.demos.catalogue import offered
from workshop.flags import Flags
from workshop.pages import demonstrations, reset, switches

RECENT = 6
STRIKES = 3

blueprint = Blueprint("live", __name__)


@blueprint.get("/lab")
def page() -> str:
    """Follows the newest order, wherever it was placed, unless another has been picked."""
    raised = Flags.inherited()
    recent = read_rows(orders, select(Order).order_by(Order.created_at.desc()).limit(RECENT)) or []
    recent = demonstrations.with_its_orders_first(recent)
    picked = [order for order in recent if order.id == request.args.get("order")]
    order = next(iter(picked + recent), None)
    return render_template(
        "workshop/live.html",
        switches=switches.offered(raised).values(),
        raised=raised,
        demonstrations=offered().values(),
        run=demonstrations.latest(),
        worker_starting=not (flags.WORKER_DEAD in raised or flags.ready("worker") in raised),
        may_delete=reset.may_delete_data(raised),
        products=catalogue.on_sale().values(),
        levels=unless_down("inventory database", shelf.levels) or {},
        cards=offered_cards(),
        key=token_hex(16),
        recent=recent,
        progress=order and progress_of(order),
        next_action=order and next_action(order),
        struck=raised.lines(flags.STRUCK)[-STRIKES:],
        payments=order and statement(order.id),
        report=check_books(),
    )


@blueprint.get("/lab/switch")
def positions() -> str:
    """The switches alone, so that keeping them up to date costs no audit."""
    raised = Flags.inherited()
    usable = switches.offered(raised).values()
    return render_template("workshop/switches.html", switches=usable, raised=raised)


@blueprint.post("/lab/switch")
def flip() -> ResponseReturnValue:
    """The form names the position that it wants, so a double click flips it once."""
    raised = Flags.inherited()
    switch = switches.offered(raised).get(request.form.get("on") or request.form.get("off", ""))
    if not switch:
        raise Problem(422, "switch", "there is no such switch")
    demonstrations.interrupt(switch.breaks if request.form.get("on") else switch.mends)
    (raised.hoist if request.form.get("on") else raised.lower)(switch.flag)
    raised.ask_supervisor()
    return _back(wiped=switch.flag == flags.BROKER_WIPE or None)


@blueprint.post("/lab/buy")
def buy() -> ResponseReturnValue:
    sku, card = request.form.get("sku", ""), request.form.get("card", "")
    items = [{"sku": sku, "quantity": "1"}]
    fields = {"email": "lab@example.com", "items": items, "payment_method": card}
    accept_order(form_fields(OrderRequest, fields), idempotency_key(request.form.get("key", "")))
    return _back()


@blueprint.post("/lab/reset")
def start_again() -> ResponseReturnValue:
    demonstrations.forget()
    reset.reset(Flags.inherited())
    return _back()


@blueprint.post("/lab/demonstration")
def demonstrate() -> ResponseReturnValue:
    if other := demonstrations.start(request.form.get("lesson", "")):
        number = other.demonstration.lesson.number
        flash(f"Demonstration {number} is still running, so no other was started.", "warn")
    return _back()


@blueprint.get("/lab/demonstration")
def story() -> str:
    return render_template("workshop/demonstration.html", run=demonstrations.latest())


def _back(**also: Any) -> ResponseReturnValue:
    """To the page, with the product, the card and the demonstration still chosen."""
    choice: dict[str, Any] = {name: request.values.get(name) for name in ("sku", "card", "lesson")}
    return redirect(url_for(".page", **choice, **also), 303)
