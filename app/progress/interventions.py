"""What operators have done. Without this record, their actions would look like the customer's."""

from enum import StrEnum
from secrets import token_hex

from sqlalchemy.orm import Session

from steps.database import insert_new
from steps.orders.models import Intervention


class Act(StrEnum):
    """These values are stored, so never rename one."""

    RESENT = "re-sent"
    RESENT_REFUND = "re-sent a refund of"
    CANCELLED = "cancelled"
    REPLAYED = "replayed"
    DISMISSED = "dismissed"
    RECONCILED = "reconciled"


def record(
    session: Session, order_id: str, act: Act, task: str | None = None, key: str | None = None
) -> bool:
    """False means that the form with this key has been acted on already."""
    details = {"order_id": order_id, "action": act, "task": task}
    return insert_new(session, Intervention, key=key or token_hex(16), **details)
