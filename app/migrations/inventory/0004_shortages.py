"""Keep what was short when an order was refused."""

import sqlalchemy as sa
from alembic import op

revision = "inventory_0004"
down_revision = "inventory_0003"


def upgrade() -> None:
    op.add_column("inventory_inbox", sa.Column("shortages", sa.JSON(), nullable=True))
