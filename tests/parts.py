import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path
from secrets import token_hex
from types import SimpleNamespace

import pytest
from celery.app.trace import build_tracer

from app import create_app
from app.catalogue import NewProduct, add_product, on_sale
from app.migrate import migrate
from app.settings import Settings
from steps.database import db
from tasks.broker import QUEUES
from workshop.needs import missing


@pytest.fixture(autouse=True)
def nobody_elses_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.upper().startswith(("SAGASHOP_", "OTEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


class Store:
    """The app on SQLite, with a worker that runs only when it is told to."""

    def __init__(self, app):
        self.app, self.client, self.celery = app, app.test_client(), app.extensions["celery"]

    def buy(self, card="pm_card_visa", key=None, email="ada@example.com"):
        body = {"email": email, "items": [{"sku": "MUG", "quantity": 1}], "payment_method": card}
        headers = {"Idempotency-Key": key or token_hex(8)}
        reply = self.client.post("/api/orders", json=body, headers=headers)
        assert reply.status_code == 202, reply.text
        return reply.json["id"]

    def outcome(self, order_id):
        order = self.client.get(f"/api/orders/{order_id}").json
        return order["reason"] or order["status"]

    def messages(self):
        with self.celery.connection_for_read() as connection:
            get = connection.default_channel.basic_get
            while message := next(filter(None, (get(q, no_ack=True) for q in QUEUES)), None):
                yield message

    def work(self):
        for message in self.messages():
            self.handle(message)

    def handle(self, message):
        args, kwargs, embedded = message.decode()
        request = {**message.headers, **embedded, "delivery_info": message.delivery_info}
        task = self.celery.tasks[request["task"]]
        build_tracer(task.name, task, app=self.celery)(request["id"], args, kwargs, request)

    def lose_messages(self):
        return list(self.messages())

    def run_job(self, name):
        self.celery.tasks[name].delay()
        self.work()


@pytest.fixture
def open_store(tmp_path):
    with ExitStack() as stack:
        opened = []

        def open_it(in_place=False, **settings):
            usual = {"data_dir": tmp_path, "ops_token": "the-ops-token", "refuse_fallbacks": False}
            app = create_app(Settings(**usual | settings), in_place=in_place)
            with app.app_context():
                for engine in db.engines.values():
                    stack.callback(engine.dispose)
                migrate()
                if not on_sale():  # a test may open the same shop again, with other settings
                    add_product(NewProduct(sku="MUG", name="Mug", price_cents=1800, quantity=100))
            store = Store(app)
            store.celery.set_current()
            # The broker in memory outlives an app, and not every test empties it.
            if not opened:
                store.lose_messages()
            opened.append(store)
            stack.callback(store.lose_messages)
            return store

        yield open_it


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture(scope="session")
def localstripe_url():
    if not find_spec("localstripe"):
        missing("localstripe is not installed: pip install localstripe")
    command = [sys.executable, "-P", Path(__file__).with_name("local_stripe.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


@pytest.fixture
def serve():
    """Start an HTTP server on loopback. `answer(request)` gives a status and a body, or None."""
    with ExitStack() as stack:
        yield lambda answer: stack.enter_context(_serving(answer))


@contextmanager
def _serving(answer):
    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(SimpleNamespace(path=self.path, headers=self.headers, body=body))
            if reply:
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(reply[1])

        do_GET = do_POST = handle_any

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
