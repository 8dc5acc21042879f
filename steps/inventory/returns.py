"""Putting a refund's lines back on the shelf."""

from sqlalchemy.orm import Session

from steps.inbox import Inbox
from steps.inventory import stock
from steps.inventory.models import Hold, InboxRow, inventory
from steps.snapshot import OrderSnapshot, RefundSnapshot

inbox = Inbox(inventory, InboxRow)


def put_back(order: OrderSnapshot, refund: RefundSnapshot) -> None:
    def move(session: Session, _order: OrderSnapshot) -> None:
        stock.move(session, refund.restock, "sold", "available")
        if held := session.get(Hold, order.id, with_for_update=True):
            # If the orders database is restored, this is the only record of which units they were.
            held.returned = {**(held.returned or {}), refund.id: refund.restock}

    inbox.run(f"return {refund.id}", move, order)  # an order can have many refunds
