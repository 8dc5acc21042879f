"""Keep whether a disputed payment can still be refunded."""

import sqlalchemy as sa
from alembic import op

revision = "orders_0006"
down_revision = "orders_0005"


def upgrade() -> None:
    op.add_column("disputes", sa.Column("refundable", sa.Boolean(), nullable=True))
