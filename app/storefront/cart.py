"""The cart. It lives in the shopper's cookie, so the shop stores nothing before the checkout.

A cart keeps one idempotency key from its first line until it is ordered. Every tab therefore
pays with the same key, whatever it shows, and only the first to pay places an order.
"""

from collections import Counter
from collections.abc import Mapping
from secrets import token_hex
from zlib import crc32

from flask import session
from sqlalchemy import select

from app.web.problems import Problem
from steps.clock import now
from steps.orders.models import IdempotencyKey, Order, orders
from steps.orders.requests import MAX_QUANTITY, ItemRequest

MAX_PRODUCTS = 40  # a browser drops a cookie over 4 KiB in silence; 40 of the longest SKUs fit
RECENT_ORDERS = 5
DOUBLE_CLICK_S = 1


def contents() -> dict[str, int]:
    """Quantities by SKU."""
    return dict(session.get("cart", {}))


def key() -> str:
    """A random name for this browser, a dash, and the number of carts that it has ordered."""
    return str(session.get("cart_key", ""))


def owns(some_key: str) -> bool:
    """Whether the key is that of this browser's cart, or of an earlier cart of this browser."""
    return bool(key()) and some_key.partition("-")[0] == key().partition("-")[0]


def order_of(some_key: str) -> Order | None:
    """The order that a cart became. Other keys find nothing, since an order's id is a secret."""
    if not (owns(some_key) and some_key.isprintable()):
        return None
    placed = select(Order).join(IdempotencyKey, IdempotencyKey.order_id == Order.id)
    with orders.read() as database:
        return database.scalar(placed.where(IdempotencyKey.key == some_key))


def add(items: list[ItemRequest]) -> None:
    """Stock is not checked here: only the saga's hold can say whether there is enough."""
    added, at = f"{crc32(repr(items).encode()):x}", now().timestamp()
    last_added, last_at = session.get("added", ("", 0))
    if added == last_added and at - last_at < DOUBLE_CLICK_S:
        return
    quantities = Counter(contents())
    for item in items:
        quantities[item.sku] += item.quantity
    replace(quantities)
    session["added"] = added, at


def put_back(order: Order) -> None:
    """Have at least the order's lines in the cart. Adding them would double them on a repeat."""
    replace(Counter(contents()) | _quantities(order))
    _fill_in(order)


def change(sku: str, quantity: int) -> None:
    """A line that another tab has removed or ordered is not brought back."""
    if sku in contents():
        replace(contents() | {sku: quantity})


def remove(sku: str) -> None:
    change(sku, 0)


def replace(quantities: Mapping[str, int]) -> None:
    lines = {sku: quantity for sku, quantity in quantities.items() if quantity}
    if any(quantity > MAX_QUANTITY for quantity in lines.values()):
        raise Problem(422, "quantity", f"a cart holds at most {MAX_QUANTITY:,} of a product")
    if len(lines) > MAX_PRODUCTS:
        raise Problem(422, "cart", f"it holds at most {MAX_PRODUCTS} different products")
    session.pop("added", None)
    session.update(cart=lines, cart_key=key() or f"{token_hex(16)}-0")


def close(order: Order) -> None:
    """Start the next cart, with whatever another tab added too late for this order."""
    if order.key == key():
        browser, _, number = key().partition("-")
        session["cart_key"] = f"{browser}-{int(number or 0) + 1}"
        _fill_in(order)
        replace(Counter(contents()) - _quantities(order))
    # With no accounts, this list is the shopper's only way back to an order.
    earlier = [each for each in session.get("orders", []) if each != order.id]
    session["orders"] = [order.id, *earlier][:RECENT_ORDERS]


def close_if_ordered() -> Order | None:
    """If the reply to Pay was lost, the cookie still holds a cart that has been ordered."""
    latest = None
    while order := order_of(key()):
        close(latest := order)
    return latest


def _fill_in(order: Order) -> None:
    """The next checkout starts with this order's address, and with no card."""
    session["typed"] = {"email": order.email}


def _quantities(order: Order) -> Counter[str]:
    return Counter({line.sku: line.quantity for line in order.lines})
