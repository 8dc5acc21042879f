"""The finished shop on real databases and a real clock, for the electives that need a server.

Its broker is in memory and it has no beat: a message moves only when `work` is called.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any, Self

from celery.app.trace import build_tracer
from flask import Flask, current_app
from pydantic import SecretStr

from app import create_app
from app.audit import Finding, audit
from app.catalogue import NewProduct, add_product
from app.migrate import DATABASES, migrate
from app.settings import Settings
from sagalab import Entry, History
from steps.database import db
from steps.orders.models import Order, orders
from steps.orders.requests import ItemRequest, OrderRequest

MUG = NewProduct(sku="MUG", name="Mug", price_cents=1800, quantity=1000)


class Crash(BaseException):
    """The process is dead. No `except Exception` sees this, and it can do no more I/O."""


@contextmanager
def running_app(urls: Mapping[str, str], **overrides: Any) -> Iterator[Flask]:
    """A database with no address is a temporary SQLite file. No setting is read from outside."""
    with TemporaryDirectory(prefix="sagashop-") as folder:
        values: dict[str, Any] = {f"{name}_db_url": url for name, url in urls.items()}
        values |= {"data_dir": Path(folder), "secret_key": SecretStr(token_hex())}
        values |= {"broker_url": "memory://localhost", "refuse_fallbacks": False, **overrides}
        app = create_app(Settings.model_construct(None, **values))
        with app.app_context():
            try:
                migrate()
                yield app
            finally:
                for engine in db.engines.values():
                    engine.dispose()


def one_mug(card: str = "pm_card_visa", quantity: int = 1) -> OrderRequest:
    items = [ItemRequest(sku="MUG", quantity=quantity)]
    return OrderRequest(email="customer@example.com", items=items, payment_method=card)


class RealShop:
    """Use it in a `with` block, inside `running_app`. It starts with mugs and nothing else."""

    def __init__(self) -> None:
        self.history = History()
        self.celery = current_app.extensions["celery"]

    def __enter__(self) -> Self:
        for database in DATABASES:
            with database.engine.begin() as connection:
                for table in reversed(database.base.metadata.sorted_tables):
                    connection.execute(table.delete())
        add_product(MUG)
        return self

    def __exit__(self, *_: object) -> None:
        while self.take():
            pass

    def tell(self, actor: str, text: str, peer: str = "", fault: bool = False) -> None:
        kind = "fault" if fault else "event"
        self.history.entries.append(Entry(0, actor, text, kind, peer, "", {}, ()))

    def status(self, order_id: str) -> str | None:
        with orders.read() as session:
            order = session.get(Order, order_id)
        return order.status if order else None

    def findings(self) -> list[Finding]:
        return audit(live=False).findings

    def assert_books_balance(self) -> None:
        __tracebackhide__ = True
        if findings := self.findings():
            told = re.sub(r"order [0-9a-f]{8}", "the order", "; ".join(f.text for f in findings))
            raise AssertionError(f"The books do not balance: {told}.")

    def take(self) -> Any:
        """The next message on any queue, or None."""
        with self.celery.connection_for_read() as connection:
            for queue in self.celery.amqp.queues.values():
                if message := queue(connection).get(no_ack=True):
                    return message
        return None

    def handle(self, message: Any) -> None:
        """Run its task as a worker does, so that the rest of its chain is published."""
        args, kwargs, chain = message.decode()
        task = self.celery.tasks[message.headers["task"]]
        request = message.headers | chain | {"delivery_info": message.delivery_info}
        trace = build_tracer(task.name, task, app=self.celery, propagate=True)
        trace(message.headers["id"], args, kwargs, request)

    def work(self) -> int:
        """Handle messages until none is left, and say how many there were."""
        count = 0
        while message := self.take():
            self.handle(message)
            count += 1
        return count
