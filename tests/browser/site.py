"""The shop in the test's own process, with a worker that runs only when the test says so.

Nothing moves behind the page's back, so a test decides which state the page meets.
"""

import os
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path
from secrets import token_hex

import pytest
import time_machine
from werkzeug.serving import make_server

from steps.clock import from_now
from tests.browser.chromium import expect

LAPTOP = {"width": 1280, "height": 720}
TOKEN = "the-ops-token"


class Site:
    def __init__(self, store, url, stack):
        self.store, self.url, self.token, self._stack = store, url, TOKEN, stack
        self.app, self.work = store.app, store.work

    def api(self, path, body=None, method="POST"):
        headers = {"Authorization": f"Bearer {TOKEN}", "Idempotency-Key": token_hex(8)}
        reply = self.store.client.open(f"/api{path}", method=method, json=body, headers=headers)
        assert reply.status_code < 300, reply.text
        return reply.json

    def sell(self, sku, name, cents, quantity=100):
        product = {"sku": sku, "name": name, "price_cents": cents, "quantity": quantity}
        self.api("/ops/products", product)

    def order(self, mugs=2, card="pm_card_visa", email="ada@example.com"):
        """Places an order, and does all its work."""
        items = [{"sku": "MUG", "quantity": mugs}]
        placed = self.api("/orders", {"email": email, "items": items, "payment_method": card})
        self.work()
        return placed["id"]

    def refund(self, order_id, cents):
        self.api(f"/ops/orders/{order_id}/refunds", {"amount_cents": cents})
        self.work()

    def refunds(self, order_id):
        listed = self.api(f"/ops/orders/{order_id}/refunds", method="GET")["refunds"]
        return [(each["amount_cents"], each["state"]) for each in listed]

    def sql(self, database, statement):
        with self.app.app_context():
            engine = self.app.extensions["sqlalchemy"].engines[database]
            with engine.begin() as connection:
                result = connection.exec_driver_sql(statement)
                return result.all() if result.returns_rows else None

    def mails(self):
        return [
            body for (body,) in self.sql("sandbox", "SELECT body FROM sandbox_mail ORDER BY id")
        ]

    def skip(self, seconds):
        """That much time passes, and the sweep runs."""
        self._stack.enter_context(time_machine.travel(from_now(seconds)))
        self.store.run_job("orders.sweep")


@contextmanager
def serving(app):
    """Yields the app's address."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    server.daemon_threads = False  # so that closing it waits for the last request
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        thread.join()


@pytest.fixture
def open_site(open_store):
    with ExitStack() as stack:

        def open_it(**settings):
            store = open_store(secret_key="a key for the tests in a browser", **settings)
            return Site(store, stack.enter_context(serving(store.app)), stack)

        yield open_it


@pytest.fixture
def site(open_site):
    return open_site()


def press(page, name, **options):
    """Press a button, and wait for the page that answers."""
    with page.expect_navigation():
        page.get_by_role("button", name=name, **options).click()


def says(page, text, where="main"):
    expect(page.locator(where)).to_contain_text(text, use_inner_text=True)


def photograph(page, name):
    """With SCREENSHOTS set to a folder, this saves the page there for a person to look at."""
    if folder := os.environ.get("SCREENSHOTS"):
        size = page.viewport_size
        for each in (LAPTOP, {"width": 390, "height": 844}):
            page.set_viewport_size(each)
            page.screenshot(path=Path(folder, f"{name}-{each['width']}.png"), full_page=True)
        page.set_viewport_size(size)
