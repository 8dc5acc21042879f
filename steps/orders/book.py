"""The order book. An order is confirmed or cancelled, and never deleted."""

from secrets import token_hex

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from steps.clock import now
from steps.context import site
from steps.database import changed
from steps.orders.models import Line, Order, OrderStatus, Product
from steps.orders.requests import (
    MAX_TOTAL_CENTS,
    MIN_TOTAL_CENTS,
    BadOrder,
    ItemReply,
    OrderReply,
    OrderRequest,
    WrongTotal,
)
from steps.outcomes import Reason
from steps.snapshot import OrderSnapshot

# Built once, since building a statement costs more than running it.
UPDATE_ORDER = update(Order).where(Order.id == bindparam("order"))
PRODUCTS = select(Product).where(Product.sku.in_(bindparam("skus")))


def create(session: Session, request: OrderRequest, key: str, order_id: str | None = None) -> Order:
    """Add a pending order, at the catalogue's prices."""
    lines = _price(session, request)
    total = sum(line.quantity * line.price_cents for line in lines)
    if (expected := request.expected_total_cents) is not None and expected != total:
        raise WrongTotal(expected, total)
    if not MIN_TOTAL_CENTS <= total <= MAX_TOTAL_CENTS:
        allowed = f"{MIN_TOTAL_CENTS} to {MAX_TOTAL_CENTS:,}"
        raise BadOrder("items", f"the total is {total:,} cents, and must be {allowed}")
    order = Order(
        id=order_id or token_hex(16),  # whoever knows it can read and cancel the order
        email=request.email,
        key=key,
        payment_method=request.payment_method,
        total_cents=total,
        site=site(),
        lines=lines,
    )
    session.add(order)
    session.flush()
    return order


def confirm(session: Session, order_id: str) -> None:
    _finish(session, order_id, OrderStatus.CONFIRMED, None)


def cancel(session: Session, order_id: str, reason: Reason | None) -> None:
    _finish(session, order_id, OrderStatus.CANCELLED, reason)


def snapshot(order: Order, resent: bool = False, is_new: bool = False) -> OrderSnapshot:
    """The order as the steps see it."""
    return OrderSnapshot(
        id=order.id,
        quantities={line.sku: line.quantity for line in order.lines},
        total_cents=order.total_cents,
        payment_method=order.payment_method,
        resent=resent,
        placed_at=order.created_at,
        is_new=is_new,
        return_url=order.site and f"{order.site}orders/{order.id}",
    )


def reply(order: Order) -> OrderReply:
    """The order as its customer sees it."""
    return OrderReply(
        id=order.id,
        status=order.status,
        reason=order.reason,
        total_cents=order.total_cents,
        refunded_cents=order.refunded_cents,
        items=[ItemReply.model_validate(line) for line in order.lines],
    )


def _price(session: Session, request: OrderRequest) -> list[Line]:
    wanted = {item.sku: item.quantity for item in request.items}
    products = session.scalars(PRODUCTS, {"skus": list(wanted)}).all()
    if unknown := wanted.keys() - {product.sku for product in products}:
        raise BadOrder("items", f"no product has the SKU {', '.join(sorted(unknown))}")
    return [
        Line(sku=each.sku, name=each.name, price_cents=each.price_cents, quantity=wanted[each.sku])
        for each in sorted(products, key=lambda product: product.sku)
    ]


def _finish(session: Session, order_id: str, status: OrderStatus, reason: Reason | None) -> None:
    changed(session, UPDATE_ORDER, order=order_id, status=status, reason=reason, finished_at=now())
