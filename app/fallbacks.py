"""What stands in for a part that was not configured.

That suits a laptop. A deployment would confirm orders and take no money, so it has to ask for them.
"""

import logging

from app.settings import PREFIX, Settings
from tasks.services import SERVICES

log = logging.getLogger("sagashop.alerts")


def fallbacks(settings: Settings) -> dict[str, str | None]:
    """For each setting that has a fallback, a sentence about it, or None if it is not in use."""
    databases = [*SERVICES, "sandbox"] if settings.uses_sandbox else SERVICES
    effects = {
        "stripe_key": "orders are confirmed by a sandbox, and no money is taken",
        "smtp_url": "mail is kept in a mailbox page, and none is sent",
    } | {f"{name}_db_url": f"the {name} database is a local SQLite file" for name in databases}
    return {
        name.upper(): None
        if settings.given(name)
        else f"{PREFIX}{name.upper()} is not set, so {effect}."
        for name, effect in effects.items()
    }


def fallbacks_in_use(settings: Settings) -> list[str]:
    return [sentence for sentence in fallbacks(settings).values() if sentence]


def announce(settings: Settings, deployed: bool) -> None:
    """A program that passes its own settings, and names no real part in them, means it."""
    if deployed or not all(fallbacks(settings).values()):
        for sentence in fallbacks_in_use(settings):
            log.warning(sentence)
