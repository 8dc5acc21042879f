"""Wrote the archives in this folder. It runs on release 2 (commit 0d6f44e), not on today's code:

    git worktree add ../release-2 0d6f44e
    PYTHONPATH=../release-2 python tests/releases/2/write.py

`code.tar.xz` is `git archive 0d6f44e app steps tasks`, compressed.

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
from app.sandbox import events
from app.settings import Settings
from steps.database import db
from steps.outcomes import PermanentError
from steps.payments.models import PaymentRow, payments
from steps.provider import DisputeStatus, Unclear
from steps.sandbox import bank, refunds
from tasks.broker import QUEUES
from workshop.course.catalogue import lessons
from workshop.needs import find_program
from workshop.servers import Postgres, Redis

STEPS = "hold_stock authorize_card commit_stock approve capture_card complete send_confirmation"
REFUND_STEPS = "pay_refund record_statement put_back_stock send_refund_mail"
DECLINED, CHALLENGED = "pm_card_visa_chargeDeclined", "pm_card_threeDSecure2Required"
PRIORITY = "\x06\x16"  # Kombu keeps a Redis list for each queue and priority
LISTS = [*QUEUES, *(f"{queue}{PRIORITY}9" for queue in QUEUES)]
SECRETS = {"secret_key": "s" * 32, "ops_token": "t" * 32}
TOKEN = {"Authorization": f"Bearer {SECRETS['ops_token']}"}


class Shop:
    """Release 2, with a worker that takes one message at a time."""

    def __init__(self, app, redis):
        self.app, self.redis, self.client = app, redis, app.test_client()
        self.celery = app.extensions["celery"]
        self.channel = self.celery.connection_for_read().channel()
        self.orders, self.queued = {}, {}

    def buy(self, name, ends, card="pm_card_visa", mugs=2):
        items = [{"sku": "MUG", "quantity": mugs}, {"sku": "TEE", "quantity": 1}]
        body = {"email": "ada@example.com", "items": items, "payment_method": card}
        reply = self.client.post("/api/orders", json=body, headers={"Idempotency-Key": name})
        self.orders[name] = {"id": reply.json["id"], "request": body, "ends": ends}
        return reply.json["id"]

    def work(self, until=None):
        """Run every message but those of the task `until`, which stay queued."""
        while queue := next(filter(self.redis.llen, LISTS), None):
            headers = json.loads(self.redis.lindex(queue, -1))["headers"]
            if headers["task"].partition(".")[2] == until or headers["eta"]:
                self.queued.setdefault(queue, []).append(self.redis.rpop(queue).decode())
                continue
            message = self.channel.basic_get(queue.partition(PRIORITY)[0], no_ack=True)
            args, kwargs, links = message.decode()
            request = headers | links | {"delivery_info": message.delivery_info}
            task = self.celery.tasks[headers["task"]]
            trace_task(task, headers["id"], args, kwargs, request, app=self.celery)

    def pay(self, name, card="pm_card_visa", **ends):
        """A confirmed order, with what it will show once its refunds and disputes have ended."""
        order = self.buy(name, "confirmed", card)
        self.orders[name] |= ends
        self.work()
        return order

    def refund(self, order, key="first"):
        body = {"amount_cents": 1800, "restock": [{"sku": "MUG", "quantity": 1}]}
        headers = TOKEN | {"Idempotency-Key": key}
        reply = self.client.post(f"/api/ops/orders/{order}/refunds", json=body, headers=headers)
        assert reply.status_code == 202, reply.json

    def payment(self, order):
        with payments.read() as session:
            return session.get_one(PaymentRow, order).payment_id

    def beat(self):
        for name in self.celery.conf.beat_schedule:
            self.celery.send_task(name)


def leave_challenges(shop):
    shop.buy("waiting for the bank", "waits", CHALLENGED)
    shop.work()
    for name, ends in (("challenge passed", "confirmed"), ("challenge failed", "card_declined")):
        order = shop.buy(name, ends, CHALLENGED)
        shop.work()
        payment, passed = shop.payment(order), ends == "confirmed"
        bank.answer(payment, bank.challenged(payment).challenge, passed)
        events.send(events.APPROVED if passed else events.FAILED, payment)
        shop.work(until="hold_stock")


def leave_refunds_and_disputes(shop):
    shop.refund(shop.pay("refunded", refunded_cents=1800))
    shop.work()
    for step in REFUND_STEPS.split():
        shop.refund(shop.pay(f"refund before {step}", refunded_cents=1800))
        shop.work(until=step)
    shop.refund(shop.pay("refund failed", "pm_card_refundFail", refunded_cents=0))
    shop.work()
    shop.refund(order := shop.pay("refund sent back", refunded_cents=0))
    shop.work()
    refunds.fail_latest(shop.payment(order))
    events.send("refund.failed", shop.payment(order))
    shop.work(until="read_statement")
    order = shop.pay("refunded in the dashboard", refunded_cents=100)
    shop.app.extensions["provider"].refund_part(shop.payment(order), 100, None)
    events.send("refund.created", shop.payment(order))
    shop.work(until="record_statement")
    for name, status, until in [
        ("disputed", DisputeStatus.OPEN, None),
        ("dispute lost", DisputeStatus.LOST, None),
        ("dispute not yet read", DisputeStatus.OPEN, "read_statement"),
        ("dispute not yet recorded", DisputeStatus.OPEN, "record_statement"),
    ]:
        payment = shop.payment(shop.pay(name, disputed_cents=6100))
        refunds.dispute(payment, status)
        events.send("charge.dispute.created", payment)
        shop.work(until=until)


def leave_orders_in_every_state(shop):
    with time_machine.travel(time.time() - 1000):
        shop.buy("timed out", "timed_out")
        shop.work(until="commit_stock")
    shop.beat()
    shop.work()
    with shop.app.app_context():
        leave_challenges(shop)
        leave_refunds_and_disputes(shop)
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
        ("step parked", "steps.payments.card.capture", PermanentError),
        ("mail parked", "steps.sandbox.mailbox.Mailbox.send", PermanentError),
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
        app = create_app(Settings(data_dir=folder, broker_url=server.url, **SECRETS, **urls))
        with app.app_context():
            migrate()
        shop = Shop(app, redis)
        for sku, price_cents in (("MUG", 1800), ("TEE", 2500)):
            product = {"sku": sku, "name": sku.title(), "price_cents": price_cents, "quantity": 90}
            shop.client.post("/api/ops/products", json=product, headers=TOKEN)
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
        command = [sys.executable, "-m", "workshop", "lesson", *step]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def archive(name):
    with TemporaryDirectory() as folder:
        yield Path(folder)
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "w:xz") as tar:
            for path in sorted(Path(folder).iterdir()):
                tar.add(path, path.name, filter=lambda m: None if "__pycache__" in m.name else m)


if __name__ == "__main__":
    writers = {"sqlite": write_shop, "postgresql": write_postgresql, "workspaces": write_workspaces}
    for name in sys.argv[1:] or writers:
        with archive(name) as folder:
            writers[name](folder)
