"""The storefront: the catalogue, the cart, the checkout and an order's page."""

from collections.abc import Callable

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from app import catalogue
from app.orders import find_order
from app.progress import progress_of
from app.progress.challenges import next_action
from app.storefront import card_field, cart, cart_form, checkout_form
from app.storefront.latest_orders import latest_orders
from app.storefront.reasons import why_cancelled
from app.storefront.sandbox_views import offered_cards, statement
from app.web import paging
from app.web.inputs import form_fields
from app.web.outages import unless_down
from app.web.problems import HEADERS, Problem
from steps.inventory import shelf
from steps.orders.requests import ItemRequest

blueprint = Blueprint("shop", __name__)


@blueprint.get("/")
def front(problem: Problem | None = None) -> str:
    _notice_an_order()
    page, quantities = catalogue.search(request.args.get("q", ""), paging.number()), cart.contents()
    lines = [(product, quantities[sku]) for sku, product in catalogue.on_sale(quantities).items()]
    skus = [*quantities, *(product.sku for product in page.rows)]
    total_cents = sum(product.price_cents * units for product, units in lines)
    return render_template(
        "shop.html",
        page=page,
        levels=unless_down("inventory database", lambda: shelf.levels(skus)) or {},
        quantities=quantities,
        lines=lines,
        total_cents=total_cents,
        must_agree=problem and _total_is_news(problem, total_cents),
        typed_quantities=cart_form.edits() if problem else {},
        key=cart.key(),
        cards=offered_cards(),
        stripe_key=card_field.allow() if lines else None,
        ordered=session.pop("ordered", None),
        latest=latest_orders(),
        problem=problem,
    )


@blueprint.get("/latest-orders")
def latest() -> str:
    """One part of the front page, for its script."""
    return render_template("partials/latest_orders.html", latest=latest_orders())


@blueprint.post("/cart")
def add_to_cart() -> ResponseReturnValue:
    def add() -> None:
        items = [form_fields(ItemRequest, line) for line in cart_form.lines()]
        skus = {item.sku for item in items}
        if unknown := skus - catalogue.on_sale(skus).keys():
            raise Problem(422, "sku", f"no product has the SKU {min(unknown)}")
        cart.add(items)

    return _change_cart(add, focus=f"add-{request.form.get('sku')}")


@blueprint.post("/cart/quantity")
@blueprint.post("/cart/remove", endpoint="remove_from_cart")
def change_quantity() -> ResponseReturnValue:
    def change() -> None:
        if request.form.get("key") == cart.key():  # or the form is of a cart that was ordered
            cart.remove(request.form.get("remove", ""))
            cart_form.save()

    return _change_cart(change)


@blueprint.post("/orders/<order_id>/cart")
def put_back(order_id: str) -> ResponseReturnValue:
    found = find_order(order_id)
    return _change_cart(lambda: cart.put_back(found))


@blueprint.post("/checkout")
def checkout() -> ResponseReturnValue:
    try:
        placed = checkout_form.pay()
    except Problem as problem:
        return _refuse(problem)
    cart.close(placed)
    return redirect(url_for(".order", order_id=placed.id), 303)


@blueprint.get("/orders/<order_id>")
def order(order_id: str) -> str:
    progress = progress_of(find_order(order_id))
    reason = why_cancelled(progress.records)
    return render_template(
        "order.html",
        progress=progress,
        next_action=next_action(progress.order),
        reason=reason,
        payments=statement(order_id),
    )


def _change_cart(change: Callable[[], None], focus: str = "cart") -> ResponseReturnValue:
    """Then go back to the same page of products, at the element whose id is `focus`."""
    _notice_an_order()
    try:
        change()
    except Problem as problem:
        return _refuse(problem)
    return redirect(paging.same_page(".front", _anchor=focus), 303)


def _notice_an_order() -> None:
    """Have the next page say so if the cart was ordered, in another tab or with its reply lost."""
    if order := cart.close_if_ordered() or cart.order_of(request.form.get("key", "")):
        session["ordered"] = order.id


def _total_is_news(problem: Problem, total_cents: int) -> bool:
    """Whether Pay was pressed for another cart or total than the one that will now be shown."""
    agreed = request.form.get("expected_total_cents") == str(total_cents)
    return request.endpoint == "shop.checkout" and (problem.status == 409 or not agreed)


def _refuse(problem: Problem) -> ResponseReturnValue:
    return front(problem), problem.status, HEADERS.get(problem.status, {})
