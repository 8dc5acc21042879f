"""Write into each unsent message when its order was placed.

If this database is a restored backup, the order may have been paid since. That time tells the
payments service where in the provider's list to look, so that it does not charge the card again.
"""

from datetime import UTC

import sqlalchemy as sa
from alembic import op

revision = "orders_0008"
down_revision = "orders_0007"

orders = sa.table("orders", sa.column("id"), sa.column("created_at", sa.DateTime(timezone=True)))
outbox = sa.table(
    "outbox", *map(sa.column, ("id", "aggregateid", "sent_at")), sa.column("payload", sa.JSON)
)


def upgrade() -> None:
    unsent = sa.select(outbox.c.id, outbox.c.payload, orders.c.created_at).where(
        outbox.c.aggregateid == orders.c.id, outbox.c.sent_at.is_(None)
    )
    for row_id, payload, created_at in op.get_bind().execute(unsent).all():
        placed_at = created_at.replace(tzinfo=created_at.tzinfo or UTC).isoformat()
        if (dated := _dated(payload, placed_at)) != payload:
            op.execute(outbox.update().where(outbox.c.id == row_id).values(payload=dated))


def _dated(part: object, placed_at: str) -> object:
    match part:
        case dict({"quantities": _, "total_cents": _}):  # an order's snapshot
            return {"placed_at": placed_at, **part}
        case dict():
            return {key: _dated(each, placed_at) for key, each in part.items()}
        case list():
            return [_dated(each, placed_at) for each in part]
    return part
