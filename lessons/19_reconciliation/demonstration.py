"""What this lesson's button in `/lab` does to the running shop."""

from sqlalchemy import delete, update

from app.reconcile import reconcile
from steps.orders.models import Order, Refund, orders
from workshop.demos.shop import LiveShop

BUTTON = "Restore orders from a backup"


def play(shop: LiveShop) -> None:
    order = shop.buy()
    shop.settle()
    shop.tell("The orders database is backed up. Then an operator refunds $5.00.")
    path, key = f"/api/ops/orders/{order.id}/refunds", {"Idempotency-Key": "chipped"}
    shop.request("POST", path, {"amount_cents": 500}, key)
    shop.run()
    shop.tell("This order's rows go back to the backup, which does not have the refund.", "fault")
    with orders.begin() as session:
        session.execute(delete(Refund).filter_by(order_id=order.id))
        session.execute(update(Order).filter_by(id=order.id).values(refunded_cents=0))
    shop.tell("The operator runs reconcile --apply.")
    for item in reconcile(apply=True, live=False).items:
        for mend in item.mends if item.subject == order.id else ():
            shop.tell(f"Reconciliation had to {mend}.")
    shop.run()
