"""The forms for products and dead letters. Each is safe to send twice."""

from collections.abc import Callable
from typing import Annotated

from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, StringConstraints

from app.catalogue import NewProduct, ProductChange, ProductReply, find_product
from app.ops import letter_actions, pages, stocking
from app.ops.login import login_required
from app.web import paging
from app.web.inputs import Model, cents_of, form_fields, form_key
from app.web.problems import Problem
from steps.money import dollars

blueprint = Blueprint("ops_actions", __name__, url_prefix="/ops")
blueprint.before_request(login_required)

Name = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$")]


class Letter(BaseModel):
    order_id: Name
    task: Name


@blueprint.post("/products")
def add_product() -> ResponseReturnValue:
    def add() -> str:
        wanted = _form(NewProduct, price_cents=_price("price"))
        try:
            return _available(stocking.add(wanted))
        except Problem:
            found = find_product(wanted.sku)
            if (found.name, found.price_cents) != (wanted.name, wanted.price_cents):
                raise
            return f"This product exists already, so no stock was added. {_available(found)}"

    return _change_products(add)


@blueprint.post("/products/<sku>/edit")
def edit_product(sku: str) -> ResponseReturnValue:
    """Only what was edited is written, or a new name would undo a colleague's new price."""

    def edit() -> str:
        typed = {"name": request.form.get("name"), "price_cents": _price("price")}
        shown = {"name": request.form.get("was_name"), "price_cents": _price("was_price")}
        edited = {name: value for name, value in typed.items() if value != shown[name]}
        product = stocking.change(sku, form_fields(ProductChange, edited))
        return f"{product.sku} is now on sale as {product.name}, at {dollars(product.price_cents)}."

    return _change_products(edit)


@blueprint.post("/products/<sku>/restock")
def restock(sku: str) -> ResponseReturnValue:
    def add() -> str:
        product, repeated = stocking.deliver(sku, _form(stocking.Delivery), form_key())
        note = "This delivery was sent twice, and added once. " if repeated else ""
        return note + _available(product)

    return _change_products(add)


@blueprint.post("/products/<sku>/recount")
def recount(sku: str) -> ResponseReturnValue:
    def count() -> str:
        counted, found = _form(stocking.Count), find_product(sku)
        if (found.available, found.version) == (counted.available, counted.version + 1):
            return _available(found)  # this is the second click of two, so the count is not stale
        return _available(stocking.recount(sku, counted))

    return _change_products(count)


@blueprint.post("/dead-letters/replay")
def replay() -> ResponseReturnValue:
    return _close_letter(letter_actions.replay)


@blueprint.post("/dead-letters/dismiss")
def dismiss() -> ResponseReturnValue:
    return _close_letter(letter_actions.dismiss)


def _form(model: type[Model], **parsed: object) -> Model:
    typed = {name: request.form.get(name, "") for name in model.model_fields}
    return form_fields(model, typed | parsed)


def _price(name: str) -> int:
    return cents_of(request.form.get(name, ""), "price")


def _available(product: ProductReply) -> str:
    return f"{product.sku} now has {product.available:,} available."


def _change_products(change: Callable[[], str]) -> ResponseReturnValue:
    try:
        flash(change(), "good")
    except Problem as problem:
        return pages.products(problem), problem.status
    return redirect(paging.same_page("ops.products"), 303)


def _close_letter(close: Callable[[str, str], tuple[str, str]]) -> ResponseReturnValue:
    letter = _form(Letter)
    flash(*close(letter.order_id, letter.task))
    if request.form.get("from") == "order":
        return redirect(url_for("ops.order", order_id=letter.order_id), 303)
    return redirect(paging.same_page("ops.dead_letters"), 303)
