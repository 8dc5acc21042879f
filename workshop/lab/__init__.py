"""The lab: the real app in one process, with a fake clock and faults at every point.

Nothing here imports the app, because a lesson's stage is chosen first.
"""

from sagalab import ALWAYS, NeverSettles
from workshop.lab.effects import (
    CARD_TRIED,
    COMMIT,
    MAIL_SENT,
    MONEY_RETURNED,
    MONEY_TAKEN,
    ORDER_CANCELLED,
    ORDER_CONFIRMED,
    ORDER_SAVED,
    PUBLISH,
    STOCK_RETURNED,
    STOCK_TAKEN,
    TRANSACTION,
    WRITE,
    Effect,
)

__all__ = [
    "ALWAYS",
    "CARD_TRIED",
    "COMMIT",
    "MAIL_SENT",
    "MONEY_RETURNED",
    "MONEY_TAKEN",
    "ORDER_CANCELLED",
    "ORDER_CONFIRMED",
    "ORDER_SAVED",
    "PUBLISH",
    "STOCK_RETURNED",
    "STOCK_TAKEN",
    "TRANSACTION",
    "WRITE",
    "Effect",
    "NeverSettles",
]
