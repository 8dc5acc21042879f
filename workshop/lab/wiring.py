"""The shop, built by its own factory and then rewired for the lab."""

import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from celery.app.amqp import Queues
from flask import Flask, got_request_exception
from pydantic import SecretStr
from sqlalchemy import delete, update

from app import create_app
from app.catalogue import NewProduct, add_product
from app.migrate import migrate
from app.settings import Settings
from app.stand_ins.keys import KEY_LIFETIME
from app.stand_ins.models import KeyRow, sandbox
from sagalab import Contract, InMemoryApp, Method, ask, keep, remote, summary
from steps.clock import now
from steps.database import db
from steps.provider import Rejected, Unclear
from workshop.lab.changes import describe
from workshop.lab.effects import CARD_TRIED, MAIL_SENT, MONEY_RETURNED, MONEY_TAKEN

OPS_TOKEN = "the-lab-has-no-secrets"
CATALOGUE = (
    NewProduct(sku="MUG", name="Mug", price_cents=1800, quantity=10),
    NewProduct(sku="TEE", name="T-shirt", price_cents=2500, quantity=10),
    NewProduct(sku="POSTER", name="Poster", price_cents=4000, quantity=1),
)
PROVIDER_CALLS = {
    "create": Method("open a payment"),
    "confirm": Method("authorize the card", tries=(CARD_TRIED,)),
    "capture": Method("take the money", achieves=(MONEY_TAKEN,)),
    "charge": Method("charge the card", tries=(CARD_TRIED,), achieves=(MONEY_TAKEN,)),
    "cancel": Method("void the payment", achieves=(MONEY_RETURNED,)),
    "refund": Method("refund the payment", achieves=(MONEY_RETURNED,)),
    "refund_part": Method("make a refund", achieves=(MONEY_RETURNED,)),
    "refunds": Method("list the refunds", reads=True),
    "find": Method("look for the order's payment", reads=True),
    "retrieve": Method("show the payment", reads=True),
}
MAIL_CALLS = {"send": Method("send the confirmation", achieves=(MAIL_SENT,))}


@dataclass
class InApp(Contract):
    """A service whose fake keeps its books in one of the app's databases."""

    app: Flask
    name: str

    def in_front_of(self, fake: object, error: type[Exception]) -> object:
        raises = error(f"the {self.name} did not answer")
        return remote(fake, raises, name=self.name, lands_late=True, contract=self)

    def context(self) -> AbstractContextManager[object]:
        return self.app.app_context()


class Provider(InApp):
    def key_of(self, arguments: Mapping[str, Any]) -> str | None:
        return arguments.get("key")

    def forget(self, key: str) -> None:
        with sandbox.begin() as session:
            session.execute(delete(KeyRow).filter_by(key=key))

    def spoil(self, key: str) -> None:
        with sandbox.begin() as session:
            error = {"unclear": "the provider answered 500"}
            session.execute(update(KeyRow).filter_by(key=key).values(answer=error))

    def answer(self, method: str, call: partial[Any]) -> Any:
        if "payment_method" in call.keywords and (card := ask("fact", "card")):
            call = partial(call, payment_method=card)
        if key := self.key_of(call.keywords):
            with sandbox.read() as session:
                if row := session.get(KeyRow, key):
                    kept = now() < row.created_at + KEY_LIFETIME
                    what = "has seen this key before" if kept else "has forgotten this key"
                    ask("note", f"provider {what}", "provider")
        try:
            return call()
        except Rejected as rejection:
            status = re.search(r"which is (\w+)", str(rejection))
            why = f": it is already {status[1]}" if status else ""
            ask("note", f"provider refused to {self.methods[method].purpose}{why}", "provider")
            raise


class ServedQueues(Queues):
    """While a scenario has a queue's workers down, no other worker runs its tasks in place."""

    @property
    def consume_from(self) -> dict[str, Any]:
        return {name: each for name, each in self.items() if not ask("is_down", f"{name} workers")}


@cache
def build(**overrides: Any) -> tuple[Flask, InMemoryApp]:
    """One app for each choice of settings. Neither the environment nor `.env` is read."""
    if unknown := overrides.keys() - Settings.model_fields.keys():
        raise TypeError(f"There is no setting {', '.join(sorted(unknown))}.")
    secrets = {"secret_key": SecretStr(OPS_TOKEN[::-1]), "ops_token": SecretStr(OPS_TOKEN)}
    # Admission control remembers its last look, which would carry over to the next schedule.
    defaults: dict[str, Any] = {"shed_load": False, "run_in_place": False}
    defaults |= secrets | {"refuse_fallbacks": False}
    with TemporaryDirectory(prefix="sagashop-lab-") as folder:  # it only gives the databases names
        defaults["data_dir"] = Path(folder)
        settings = Settings.model_construct(None, **defaults | overrides)
        app = create_app(settings, in_place=True)
    got_request_exception.connect(_tell_error, app)
    provider, mail = (
        Provider(PROVIDER_CALLS, app, "provider"),
        InApp(MAIL_CALLS, app, "mail server"),
    )
    app.extensions["provider"] = provider.in_front_of(app.extensions["provider"], Unclear)
    app.extensions["mailer"] = mail.in_front_of(app.extensions["mailer"], ConnectionError)
    celery = app.extensions["celery"]
    if settings.run_in_place:
        celery.amqp.queues_cls = ServedQueues
        celery.amqp.queues = celery.conf.task_queues  # Celery builds them again, with that class
    deadline_s = max(settings.hold_s, settings.saga_timeout_s)
    harness = InMemoryApp(celery, span_s=deadline_s + 5 * settings.resend_after_s)
    with app.app_context():
        for name, engine in sorted(db.engines.items(), key=lambda item: item[0] != "orders"):
            harness.add_database(name or "orders", engine, describe, outside=name == "sandbox")
        harness.prepare(_open_for_business)
    return app, harness


def _open_for_business() -> None:
    migrate()
    for product in CATALOGUE:
        add_product(product)


def _tell_error(app: Flask, exception: Exception, **_: object) -> None:
    ask("note", f"the request failed ({summary(exception)})")
    keep(exception)
