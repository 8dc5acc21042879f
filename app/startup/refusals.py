"""Refusing to start a shop that would take no money, or would take real money unsafely."""

from collections.abc import Iterator
from email.utils import parseaddr
from urllib.parse import urlsplit

import click
from flask.cli import ScriptInfo
from pydantic import SecretStr

from app.addresses import is_this_computer
from app.fallbacks import fallbacks
from app.settings import PREFIX, BadSettings, Settings


def refuse_unsafe_settings(settings: Settings, web_server: bool) -> None:
    """One refusal names every setting at fault."""
    if _is_a_maintenance_command():
        return
    problems = [
        *(_web_server_needs(settings) if web_server else ()),
        *(_live_key_needs(settings) if settings.is_live else ()),
        *(_stand_ins(settings) if settings.refuse_fallbacks else ()),
    ]
    if problems:
        raise BadSettings(" ".join(problems))


def _is_a_maintenance_command() -> bool:
    """Flask's commands, such as `migrate` and `audit`, sell nothing. Only `flask run` does."""
    command = click.get_current_context(silent=True)
    return bool(command and command.find_object(ScriptInfo) and command.info_name != "run")


def _web_server_needs(settings: Settings) -> Iterator[str]:
    if not settings.secret_key:
        yield f"Set {PREFIX}SECRET_KEY to a long random string, which signs the shop's cookie."
    if not settings.broker_url:
        yield f"Set {PREFIX}BROKER_URL to the workers' broker, such as redis://localhost:6379/0."


def _live_key_needs(settings: Settings) -> Iterator[str]:
    needs = f"A live Stripe key needs {PREFIX}"
    if len(_text(settings.secret_key)) < 32:
        yield f"{needs}SECRET_KEY to be at least 32 random characters."
    if len(_text(settings.ops_token)) < 16:
        yield f"{needs}OPS_TOKEN to be at least 16 random characters."
    if not _text(settings.stripe_webhook_secret).startswith("whsec_"):
        yield f"{needs}STRIPE_WEBHOOK_SECRET, the signing secret that starts with whsec_."
    if parseaddr(settings.mail_from)[1].lower().endswith(".invalid"):
        yield f"{needs}MAIL_FROM to be an address of your own."
    stripe = urlsplit(settings.stripe_url or "")
    if stripe.scheme == "http" and not is_this_computer(stripe.hostname or ""):
        yield f"{needs}STRIPE_URL to start with https://, or the key would travel unencrypted."


def _stand_ins(settings: Settings) -> Iterator[str]:
    in_use = fallbacks(settings)
    in_use.pop("SANDBOX_DB_URL", None)  # with the other settings in place, nothing needs it
    if sentences := [sentence for sentence in in_use.values() if sentence]:
        yield from sentences
        yield f"For a demo that runs on these stand-ins, set {PREFIX}REFUSE_FALLBACKS=false."


def _text(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""
