"""Keep the units that each refund has put back."""

import sqlalchemy as sa
from alembic import op

revision = "inventory_0003"
down_revision = "inventory_0002"


def upgrade() -> None:
    op.add_column("holds", sa.Column("returned", sa.JSON()))
