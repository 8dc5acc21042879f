"""A long history of finished orders. A job that reads a batch must not fill it with these."""

from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import insert

from steps.clock import now
from steps.database import Database
from steps.inventory.models import Hold, HoldState, inventory
from steps.orders.models import Order, OrderStatus, OutboxRow, Saga, State, orders
from workshop.lab.shop import Shop

EACH = 500  # confirmed, and as many cancelled: the largest batch that is likely to be chosen


def fill(shop: Shop) -> None:
    """The orders are for nothing and cost nothing, so the stock and the ledger stay as they are."""
    told, shop.scheduler.told = shop.scheduler.told, False
    shop.scheduler.observe("past", partial(_write, shop))
    shop.scheduler.told = told
    shop.scheduler.tell("lab", f"the shop has finished {2 * EACH:,} orders before today", "event")


def _write(shop: Shop) -> None:
    then = now() - timedelta(days=1)
    with shop.app.app_context():
        for prefix, status, state, hold in (
            ("a", OrderStatus.CONFIRMED, State.COMPLETED, HoldState.COMMITTED),
            ("c", OrderStatus.CANCELLED, State.CANCELLED, HoldState.RELEASED),
        ):
            ids = [f"0{prefix}{number:030}" for number in range(EACH)]
            mailed_at = then if status is OrderStatus.CONFIRMED else None
            times = {"created_at": then, "finished_at": then, "mailed_at": mailed_at}
            sale = {"email": "past@example.com", "payment_method": "", "total_cents": 0}
            rows = [{"id": each, "key": each} for each in ids]
            _insert(orders, Order, rows, status=status, **sale, **times)
            rows = [{"order_id": each} for each in ids]
            _insert(orders, Saga, rows, state=state, deadline=then)
            _insert(orders, OutboxRow, rows, payload={}, created_at=then, sent_at=then)
            _insert(inventory, Hold, rows, quantities={}, state=hold)


def _insert(database: Database, model: type[Any], rows: list[dict[str, str]], **same: Any) -> None:
    with database.begin() as session:
        session.execute(insert(model), [row | same for row in rows])
