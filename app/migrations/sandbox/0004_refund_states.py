"""Let a refund in the sandbox wait, or be cancelled."""

import sqlalchemy as sa
from alembic import op

revision = "sandbox_0004"
down_revision = "sandbox_0003"


def upgrade() -> None:
    op.add_column("sandbox_refunds", sa.Column("state", sa.String(32), nullable=True))
    op.add_column("sandbox_payments", sa.Column("new_refunds", sa.String(32), nullable=True))
    op.execute(
        "UPDATE sandbox_refunds SET state = CASE WHEN failed THEN 'failed' ELSE 'succeeded' END"
    )
