"""Reading the cart's one form. Update, Remove and Pay all send the whole of it."""

from itertools import zip_longest

from flask import request, session
from pydantic import Field

from app.storefront import cart
from app.web.inputs import form_fields
from steps.orders.requests import MAX_QUANTITY, ItemRequest

KEPT = {
    "email": 254,
    "payment_method": 60,
}  # with the most characters that the cookie takes of each


class CartLine(ItemRequest, frozen=True):
    quantity: int = Field(ge=0, le=MAX_QUANTITY)


def lines() -> list[dict[str, str]]:
    pairs = zip_longest(request.form.getlist("sku"), request.form.getlist("quantity"), fillvalue="")
    return [{"sku": sku, "quantity": quantity} for sku, quantity in pairs]


def edits() -> dict[str, str]:
    """By SKU, the quantities that differ from those that the page showed, as they were typed."""
    rows = zip(lines(), request.form.getlist("shown"), strict=False)
    kept = ((line, shown) for line, shown in rows if line["sku"] != request.form.get("remove"))
    return {line["sku"]: line["quantity"] for line, shown in kept if line["quantity"] != shown}


def save() -> bool:
    """Keep what was typed. True if that changed a quantity.

    A line that was not edited is not written, or it would undo what another tab has done.
    """
    session["typed"] = {name: request.form.get(name, "")[:most] for name, most in KEPT.items()}
    edited = [form_fields(CartLine, {"sku": sku, "quantity": n}) for sku, n in edits().items()]
    for line in edited:
        cart.change(line.sku, line.quantity)
    return bool(edited)
