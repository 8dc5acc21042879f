"""Today's shop, started on the databases and the queues that an earlier release left."""

import json
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import time_machine
from redis import Redis
from sqlalchemy import MetaData, select

from app import create_app
from app.audit import audit
from steps.database import db
from steps.orders.models import Order, Refund, orders
from tests.real.shop import OnlyTheseSettings, clean_environment
from workshop.course.stages import python
from workshop.servers import wait_until
from workshop.stack.broker import Broker


class Upgraded:
    def __init__(self, folder, settings):
        self.folder, self.settings = folder, settings
        self.saved = json.loads((folder / "shop.json").read_text("utf-8"))
        self.orders = self.saved["orders"]
        self.app = create_app(OnlyTheseSettings(**settings))
        self.client, self.celery = self.app.test_client(), self.app.extensions["celery"]

    def tables(self):
        """Each table as it is now, so that its old columns can be read after a migration."""
        found = []
        for engine in db.engines.values():
            (metadata := MetaData()).reflect(engine)
            found += [(engine, t) for t in metadata.sorted_tables if "_version" not in t.name]
        return found

    def rows(self, engine, table):
        """As text, without the time that a migration adds to an unsent message."""
        with engine.connect() as connection:
            found = (repr(tuple(row)) for row in connection.execute(select(table)))
            return {re.sub(r"'placed_at': '[^']+', ", "", row) for row in found}

    def restore_the_queues(self):
        """Byte for byte, under the keys that Kombu's Redis transport uses."""
        with Redis.from_url(self.settings["broker_url"]) as redis:
            for queue, messages in self.saved["queues"].items():
                redis.lpush(queue, *messages)
            redis.hset("unacked", mapping=self.saved["unacked"])
            redis.zadd("unacked_index", dict.fromkeys(self.saved["unacked"], self.saved["time"]))

    @contextmanager
    def working(self, seconds_later):
        """Run a worker, that long after the earlier release stopped."""
        shift_s = self.saved["time"] + seconds_later - time.time()
        ours = {f"SAGASHOP_{name.upper()}": str(value) for name, value in self.settings.items()}
        command = python(str(Path(__file__).with_name("worker.py")), str(shift_s))
        with time_machine.travel(time.time() + shift_s):
            self.worker = subprocess.Popen(command, cwd=self.folder, env=clean_environment() | ours)
            try:
                yield
            finally:
                self.worker.kill()
                self.worker.wait()

    def wait_for(self, check, what):
        def look():
            assert self.worker.poll() is None, "the worker stopped"
            return check()

        wait_until(look, what)

    def read(self, name):
        return self.client.get(f"/api/orders/{self.orders[name]['id']}").json

    def outcomes(self):
        replies = {name: self.read(name) for name in self.orders}
        return {name: reply["reason"] or reply["status"] for name, reply in replies.items()}

    def pending(self):
        return {name for name, outcome in self.outcomes().items() if outcome == "pending"}

    def answer_the_bank(self):
        """Each customer whose challenge was open during the upgrade approves it."""
        for name, order in self.orders.items():
            if order["ends"] == "waits":
                self.client.post(self.read(name)["next_action"]["url"], data={"answer": "approve"})

    def money_has_gone_back(self):
        """Whether each order shows the refunds and disputes that were on their way."""
        with orders.read() as session:
            unfinished = session.scalar(select(Refund.id).where(Refund.due_at.is_not(None)))
            return not unfinished and all(
                getattr(session.get_one(Order, order["id"]), column) == order.get(column, 0)
                for order in self.orders.values()
                for column in ("refunded_cents", "disputed_cents")
            )

    def mailed(self):
        """The orders whose confirmation the mail server has accepted."""
        with orders.read() as session:
            return set(session.scalars(select(Order.key).where(Order.mailed_at.is_not(None))))

    def assert_books_balance(self):
        report = audit(live=False)
        assert (report.orders, report.findings) == (len(self.orders), [])


@contextmanager
def upgraded(folder, **urls):
    with ExitStack() as stack:
        broker = stack.enter_context(Broker())
        stack.callback(broker.shutdown)
        stack.callback(broker.set_down, True)
        usual = {"secret_key": "s" * 32, "ops_token": "t" * 32, "refuse_fallbacks": False}
        shop = Upgraded(folder, {"data_dir": folder, "broker_url": broker.url, **usual, **urls})
        stack.enter_context(shop.celery).set_current()
        stack.enter_context(shop.app.app_context())
        for engine in db.engines.values():
            stack.callback(engine.dispose)
        yield shop
