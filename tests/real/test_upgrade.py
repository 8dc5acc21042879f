"""The steps of CHANGELOG.md, from each release to this code, while customers keep buying."""

import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from secrets import token_hex
from threading import Event

import pytest
import requests

from app.migrate import migrate
from steps.provider import Status
from tasks.broker import QUEUES
from tests.real import people
from tests.real.shop import PRICE_CENTS, Shop, databases_on
from tests.releases.saved import RELEASES, unpack
from workshop.servers import HOST

pytestmark = pytest.mark.slow

ENDS = {
    "pm_card_visa": "confirmed",
    "pm_card_visa_chargeDeclined": "card_declined",
    "pm_card_lostReply": "confirmed",
    "pm_card_captureFail": "card_declined",
}
TIMES = {"sweep_interval_s": 1, "resend_after_s": 8}


class Customers:
    """They buy without a pause, and send a request again if the web server is being replaced."""

    def __init__(self, shop, sku):
        self.shop, self.sku, self.cards, self.closing = shop, sku, {}, Event()

    def keep_buying(self):
        dice = random.Random(0)  # at a steady pace, one worker may get every capture
        for card in cycle(ENDS):
            key = token_hex(8)
            while not (order_id := self._try(card, key)) and not self.closing.is_set():
                time.sleep(0.2)
            self.cards[order_id] = card
            if self.closing.wait(dice.uniform(0, 0.4)):
                return

    def wait_for_more(self, count):
        wanted = len(self.cards) + count
        self.shop.wait_for(lambda: len(self.cards) >= wanted, "more orders")

    def _try(self, card, key):
        try:
            reply = self.shop.post(self.sku, card, key)
        except requests.ConnectionError:
            return None
        if reply.status_code == 503:  # a migration's lock may cost one request, as any outage may
            return None
        assert reply.status_code == 202, reply.text
        return reply.json()["id"]


def start_old_release(shop, code):
    environment = shop.environment() | {"PYTHONPATH": str(code)}
    python = [sys.executable, "-m"]
    where = [sys.executable, "-c", "import app; print(app.__file__)"]
    assert str(code) in subprocess.check_output(where, env=environment, cwd=shop.folder, text=True)
    migration = [*python, "flask", "--app=app", "migrate"]
    subprocess.run(migration, env=environment, cwd=shop.folder, check=True)
    commands = {
        "old web": f"gunicorn -b {HOST}:{shop.port} --no-control-socket app:create_app()",
        # Not one for every queue: it would run each chain in place, and share no capture.
        "old worker": "celery --app=app.worker worker -Q inventory,payments -c 2 -l INFO",
        "old orders": "celery --app=app.worker worker -Q orders -c 1 -n old-orders",
        "old beat": "celery --app=app.worker beat",
    }
    for name, command in commands.items():
        shop.run(name, [*python, *command.split()], environment)
    shop.wait_for(shop.serves, "the old web server")


def add_product(shop):
    product = {"sku": "MUG", "name": "Mug", "price_cents": PRICE_CENTS, "quantity": 10_000}
    token = {"Authorization": f"Bearer {shop.settings['ops_token']}"}
    return shop.http("POST", "/api/ops/products", json=product, headers=token).json()["sku"]


def stop(shop, name):
    process = shop.processes.pop(name)
    process.popen.terminate()
    process.popen.wait(100)


def both_releases_work(shop):
    """Wait until each has authorized, captured and undone something more."""
    tasks = "payments.authorize_card", "payments.capture_card", "inventory.undo_stock"

    def runs():
        log, new = shop.processes["old worker"].log.read_text(), shop.tally("runs")
        return [count for task in tasks for count in (log.count(f"Task {task}"), new[task])]

    before = runs()
    shop.wait_for(lambda: all(map(int.__gt__, runs(), before)), "both releases to take tasks")


@pytest.mark.parametrize("release", RELEASES)
def test_every_order_ends_right_while_a_release_is_replaced(folder, postgres, redis, release):
    with Shop(folder, broker_url=redis.url, **databases_on(postgres), **TIMES) as shop:
        start_old_release(shop, unpack("code", folder / f"release-{release}", release))
        customers = Customers(shop, add_product(shop))
        first = shop.buy("MUG")
        shop.wait_for(lambda: shop.status(first) == "confirmed", "the old release to sell a mug")

        with ThreadPoolExecutor(1) as thread:
            buying = thread.submit(customers.keep_buying)
            try:
                customers.wait_for_more(4)
                migrate()
                for queue in QUEUES:
                    shop.add_worker(queue, queue, concurrency=1)
                both_releases_work(shop)
                # Sooner than the steps say, so that the old worker also gets the new messages.
                stop(shop, "old web")
                stop(shop, "old beat")
                shop.add_web()
                shop.add_beat("beat")
                customers.wait_for_more(8)
                both_releases_work(shop)
                stop(shop, "old worker")
                stop(shop, "old orders")
                customers.wait_for_more(4)
            finally:
                customers.closing.set()
            buying.result()

        challenged = people.Purchase({"MUG": 1}, "pm_card_threeDSecure2Required", "approves")
        challenged.order_id = shop.buy("MUG", challenged.card)
        assert people.refund(shop, first, "one", amount_cents=500) == 202

        def all_done():
            people.answer_the_bank(shop, challenged)
            return not shop.unfinished()

        shop.wait_for(all_done, "every saga to finish")
        shop.assert_books_balance()
        due = {order_id: ENDS[card] for order_id, card in customers.cards.items()}
        due |= {first: "confirmed", challenged.order_id: "confirmed"}
        assert {order_id: shop.status(order_id) for order_id in due} == due
        sold = Counter(due.values())["confirmed"]
        paid = [each for each in shop.ledger() if each.status is Status.CAPTURED]
        assert sum(p.amount_cents - p.refunded_cents for p in paid) == sold * PRICE_CENTS - 500
        assert shop.stock("MUG") == (10_000 - sold, 0, sold)
        print(f"{len(due)} orders, {sold} confirmed")
