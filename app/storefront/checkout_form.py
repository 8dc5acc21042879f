"""The Pay button. It orders only what the shopper saw, at the total they saw, and only once."""

from flask import flash, request

from app import catalogue
from app.orders import accept_order, find_order
from app.storefront import cart, cart_form
from app.web.inputs import form_fields, idempotency_key
from app.web.problems import Problem
from steps.money import dollars
from steps.orders.models import Order
from steps.orders.requests import STOREFRONT, BadOrder, OrderRequest, WrongTotal

ALREADY_ORDERED = "This cart was already ordered, so we did not order it again. This is its order."
CART_CHANGED = "it was changed in another tab, so nothing was ordered. This is what it holds now"
QUANTITY_CHANGED = "you changed a quantity, so nothing was ordered yet. This is the new total"


class CartRequest(OrderRequest, frozen=True):
    @property
    def key_owner(self) -> str:
        """If the key belonged to the address, two tabs with two addresses would order twice."""
        return STOREFRONT


def pay() -> Order:
    """The cart's order, whether this request placed it or an earlier one did."""
    key = idempotency_key(request.form.get("key", ""))
    if not (order := cart.order_of(key)):
        try:
            return _place(key)
        except BadOrder as refusal:
            if not (order := cart.order_of(key)):  # another tab may have paid at the same moment
                raise _in_words(refusal) from None
    flash(ALREADY_ORDERED, "warn")
    return order


def _place(key: str) -> Order:
    if cart_form.save():
        raise Problem(409, "total", QUANTITY_CHANGED)
    if not (total := request.form.get("expected_total_cents")):
        raise Problem(409, "total", "tick the box to agree to it")
    fields = {name: request.form.get(name, "") for name in ("email", "payment_method")}
    seen = {"items": cart_form.lines(), "expected_total_cents": total}
    wanted = form_fields(CartRequest if cart.owns(key) else OrderRequest, fields | seen)
    if key == cart.key() and {item.sku: item.quantity for item in wanted.items} != _in_the_cart():
        raise Problem(409, "cart", CART_CHANGED)
    return find_order(accept_order(wanted, key).order.id)


def _in_the_cart() -> dict[str, int]:
    quantities = cart.contents()
    return {sku: quantities[sku] for sku in catalogue.on_sale(quantities)}


def _in_words(refusal: BadOrder) -> Problem:
    if isinstance(refusal, WrongTotal):
        change = f"from {dollars(refusal.expected_cents)} to {dollars(refusal.total_cents)}"
        return Problem(409, "total", f"a price change took it {change}, so nothing was ordered")
    return Problem(422, refusal.field, refusal.cause)
