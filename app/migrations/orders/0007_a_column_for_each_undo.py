"""Give each added undo a column, as the stock's and the payment's have.

`other_undos` is no longer used. It stays, because the last release reads it during an upgrade.
"""

import json

import sqlalchemy as sa
from alembic import op

revision = "orders_0007"
down_revision = "orders_0006"

ADDED: tuple[str, ...] = ()  # the flag of each undo that you had added, such as "parcel"


def upgrade() -> None:
    listed = sa.cast(sa.column("other_undos"), sa.Text)
    lists = sa.select(listed).select_from(sa.table("sagas")).distinct()
    stored = {text: json.loads(text) or [] for text in op.get_bind().scalars(lists) if text}
    if unknown := {flag for flags in stored.values() for flag in flags} - set(ADDED):
        raise SystemExit(f"A saga has the undo {min(unknown)!r}: list it in ADDED of {__file__}.")
    for flag in ADDED:
        column = f"{flag}_undone_at"
        op.add_column("sagas", sa.Column(column, sa.DateTime(timezone=True), nullable=True))
        reported = listed.in_([text for text, flags in stored.items() if flag in flags])
        when = {column: sa.column("compensating_at", sa.DateTime)}  # the list kept no times
        op.execute(sa.table("sagas", sa.column(column)).update().where(reported).values(when))
