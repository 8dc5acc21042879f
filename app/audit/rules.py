"""The rules that each order is held to."""

from typing import Any

from app.audit import keys, orders, refunds, services
from steps.inventory import models as inventory
from steps.orders.models import Dispute, Refund
from steps.payments import models as payments

EFFECTS = [orders.money, orders.progress, orders.records, refunds.sums, refunds.progress]
RECORDS = [
    keys.stored_key,
    services.saga,
    services.payment,
    services.stock,
    services.returns,
    refunds.each_refund,
    refunds.each_dispute,
]

# Each row of these tables must belong to an order.
TABLES: list[type[Any]] = [
    *(Refund, Dispute),
    *(inventory.Hold, inventory.InboxRow),
    *(payments.PaymentRow, payments.InboxRow),
]
