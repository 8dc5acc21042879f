"""Wrote the archives in this folder. It runs on release 1 (commit 663a3d3), not on today's code:

    git worktree add ../release-1 663a3d3
    PYTHONPATH=../release-1 python tests/releases/1/write.py

`code.tar.xz` is `git archive 663a3d3 app steps tasks`, compressed.

Never write them again to make a test pass: users hold files like these, and cannot.
"""

import json
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import time_machine
from celery.app.trace import trace_task

from app import create_app
from app.migrate import DATABASES, migrate
from app.settings import Settings
from lessons.course.catalogue import lessons
from lessons.lab.needs import find_program
from lessons.lab.servers import Postgres, Redis
from steps.database import db
from steps.outcomes import Hopeless
from steps.provider import Unclear
from tasks.broker import QUEUES

STEPS = "hold_stock authorize_card commit_stock approve capture_card complete send_confirmation"
DECLINED = "pm_card_visa_chargeDeclined"


class Shop:
    """Release 1, with a worker that takes one message at a time."""

    def __init__(self, app, redis):
        self.app, self.redis, self.client = app, redis, app.test_client()
        self.celery = app.extensions["celery"]
        self.channel = self.celery.connection_for_read().channel()
        self.orders, self.queued = {}, {queue: [] for queue in QUEUES}

    def buy(self, name, ends, card="pm_card_visa", mugs=2):
        items = [{"sku": "MUG", "quantity": mugs}, {"sku": "TEE", "quantity": 1}]
        body = {"email": "ada@example.com", "items": items, "payment_method": card}
        reply = self.client.post("/api/orders", json=body, headers={"Idempotency-Key": name})
        self.orders[name] = {"id": reply.json["id"], "request": body, "ends": ends}
        return reply.json["id"]

    def work(self, until=None):
        """Run every message but those of the task `until`, which stay queued."""
        while queue := next(filter(self.redis.llen, QUEUES), None):
            headers = json.loads(self.redis.lindex(queue, -1))["headers"]
            if headers["task"].partition(".")[2] == until or headers["eta"]:
                self.queued[queue].append(self.redis.rpop(queue).decode())
                continue
            message = self.channel.basic_get(queue, no_ack=True)
            args, kwargs, links = message.decode()
            request = headers | links | {"delivery_info": message.delivery_info}
            task = self.celery.tasks[headers["task"]]
            trace_task(task, headers["id"], args, kwargs, request, app=self.celery)

    def beat(self):
        for name in self.celery.conf.beat_schedule:
            self.celery.send_task(name)


def leave_orders_in_every_state(shop):
    with time_machine.travel(time.time() - 1000):
        shop.buy("timed out", "timed_out")
        shop.work(until="commit_stock")
    shop.beat()
    shop.work()
    for name, ends, options in [
        ("confirmed", "confirmed", {}),
        ("declined", "card_declined", {"card": DECLINED}),
        ("capture refused", "card_declined", {"card": "pm_card_captureFail"}),
        ("out of stock", "out_of_stock", {"mugs": 99}),
    ]:
        shop.buy(name, ends, **options)
        shop.work()
    for step in STEPS.split():
        shop.buy(f"before {step}", "confirmed")
        shop.work(until=step)
    for step in ("step_refused", "undo_stock", "undo_payment", "record_undo"):
        shop.buy(f"before {step}", "card_declined", card=DECLINED)
        shop.work(until=step)
    for name, step in (("cancelled", None), ("being cancelled", "undo_payment")):
        order = shop.buy(name, "customer_cancelled")
        shop.work(until="approve")
        shop.client.post(f"/api/orders/{order}/cancel")
        shop.work(until=step)
    for name, function, error in [
        ("waiting for a retry", "steps.payments.card.capture", Unclear),
        ("step parked", "steps.payments.card.capture", Hopeless),
        ("mail parked", "steps.sandbox.mailbox.Mailbox.send", Hopeless),
    ]:
        shop.buy(name, "confirmed")
        with patch(function, side_effect=error("refused")):
            shop.work()
    shop.buy("taken by a worker that died", "confirmed")
    shop.channel.basic_get("inventory", no_ack=False)
    with patch.object(shop.app.extensions["settings"], "publish_after_commit", False):
        shop.buy("only in the outbox", "confirmed")


def write_shop(folder, **urls):
    with Redis() as server, server.client() as redis:
        secrets = {"secret_key": "s" * 32, "ops_token": "t" * 32}
        app = create_app(Settings(data_dir=folder, broker_url=server.url, **secrets, **urls))
        with app.app_context():
            migrate()
        shop, token = Shop(app, redis), {"Authorization": f"Bearer {secrets['ops_token']}"}
        for sku, price_cents in (("MUG", 1800), ("TEE", 2500)):
            product = {"sku": sku, "name": sku.title(), "price_cents": price_cents, "quantity": 50}
            shop.client.post("/api/ops/products", json=product, headers=token)
        leave_orders_in_every_state(shop)
        for order in shop.orders.values():
            order["reply"] = shop.client.get(f"/api/orders/{order['id']}").json
        saved = {
            "time": time.time(),
            "orders": shop.orders,
            "routes": sorted([r.rule, m] for r in app.url_map.iter_rules() for m in r.methods),
            "settings": list(Settings.model_fields),
            "queues": shop.queued,
            "unacked": {k.decode(): v.decode() for k, v in redis.hgetall("unacked").items()},
        }
        (folder / "shop.json").write_text(json.dumps(saved, indent=1))
        shop.channel.close()
        with app.app_context():
            for engine in db.engines.values():
                engine.dispose()


def write_postgresql(folder):
    with Postgres() as server:
        urls = {each.name: server.create_database(each.name) for each in DATABASES}
        write_shop(folder, **{f"{name}_db_url": url for name, url in urls.items()})
        for name, url in urls.items():
            dump = [find_program("pg_dump"), "--no-owner", f"--file={folder / name}.sql", url]
            subprocess.run(dump, check=True)


def write_workspaces(folder):
    steps = [("solve", lesson.id) for lesson in lessons()] + [("hint", "2"), ("check", "1")]
    for step in steps:
        command = [sys.executable, "-m", "lessons", "lesson", *step]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def archive(name):
    with TemporaryDirectory() as folder:
        yield Path(folder)
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "w:xz") as tar:
            for path in sorted(Path(folder).iterdir()):
                tar.add(path, path.name, filter=lambda m: None if "__pycache__" in m.name else m)


if __name__ == "__main__":
    writers = {
        "sqlite": write_shop,
        "postgresql": write_postgresql,
        "workspaces": write_workspaces,
    }
    for name in sys.argv[1:] or writers:
        with archive(name) as folder:
            writers[name](folder)
