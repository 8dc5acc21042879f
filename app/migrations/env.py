"""Alembic runs this for one database at a time, on the connection that it is given."""

from typing import Literal

from alembic import context

from app.migrate import is_in_use
from steps.choices import Choice
from steps.clock import Moment


def render_item(kind: str, item: object, _context: object) -> str | Literal[False]:
    """A migration must not import the app's own types, which may change after it."""
    if isinstance(item, Choice):
        return "sa.String(32)"
    return "sa.DateTime(timezone=True)" if isinstance(item, Moment) else False


database = context.config.attributes["database"]
context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=database.base.metadata,
    version_table=f"{database.name}_version",
    render_item=render_item,
    include_name=is_in_use,
    # One that held several migrations' locks could deadlock with a checkout during an upgrade.
    transaction_per_migration=True,
)
with context.begin_transaction():
    context.run_migrations()
