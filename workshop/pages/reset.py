"""The reset button: every switch off, and a shop as new."""

import threading

from flask import current_app

from app.migrate import DATABASES
from app.storefront.sandbox_views import provider_is_sandbox
from workshop import demo_catalogue, flags
from workshop.flags import Flags
from workshop.pages import switches

_one_at_a_time = threading.Lock()


def may_delete_data(raised: Flags) -> bool:
    """Only what `up` made itself: never a database, broker or provider that the user has set."""
    settings = current_app.extensions["settings"]
    theirs = any(settings.given(f"{database.name}_db_url") for database in DATABASES)
    return flags.OWN_BROKER in raised and provider_is_sandbox() and not theirs


def reset(raised: Flags) -> None:
    with _one_at_a_time:
        if may_delete_data(raised):
            raised.hoist(flags.WORKER_DEAD)  # or a task in flight would write to the new shop
            raised.hoist(flags.BROKER_WIPE)
            raised.ask_supervisor()
            _empty_the_databases()
            demo_catalogue.stock_the_shelves()
        switches.mend_all(raised)


def _empty_the_databases() -> None:
    for database in DATABASES:
        with database.engine.begin() as connection:
            for table in reversed(database.base.metadata.sorted_tables):
                connection.execute(table.delete())
