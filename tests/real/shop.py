"""The shop as real processes (gunicorn, prefork workers, beat), and the means to hurt them."""

import os
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

import psutil
import requests
from sqlalchemy import select, text

from app import create_app
from app.audit import audit
from app.catalogue import NewProduct, add_product
from app.migrate import DATABASES, migrate
from app.settings import PREFIX, Settings
from steps.database import db
from steps.inventory import shelf
from steps.orders.models import Order, orders
from steps.provider import Status
from tasks.broker import QUEUES
from tasks.services import SERVICES
from workshop.servers import HOST, free_port, wait_until

ROOT = Path(__file__).parents[2]
PRICE_CENTS = 1800
PATIENCE_S = 150


def databases_on(postgres):
    """The settings for four new databases."""
    prefix = token_hex(4)
    return {
        f"{each.name}_db_url": postgres.create_database(f"{each.name}_{prefix}")
        for each in DATABASES
    }


def clean_environment():
    """Ours, less whatever could point a process at somebody's own shop."""
    theirs = (PREFIX, "OTEL_", "CELERY_", "PROMETHEUS_", "GUNICORN_", "COMPOSE_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
    return kept | {"PYTHONPATH": str(ROOT)}


class OnlyTheseSettings(Settings):
    @classmethod
    def settings_customise_sources(cls, settings_cls, init_settings, **_):
        return (init_settings,)


def together(count, action):
    """`action(0)` to `action(count - 1)`, each in a thread of its own."""
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(action, range(count)))


class Process:
    """A command and its children."""

    def __init__(self, command, environment, log):
        self.command, self.environment, self.log = command, environment, log
        self.popen = None

    def start(self):
        with self.log.open("ab") as output:
            self.popen = subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def alive(self):
        return self.popen is not None and self.popen.poll() is None

    def children(self):
        return psutil.Process(self.popen.pid).children()

    def kill(self):
        if self.popen:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()
            self.popen = None

    @contextmanager
    def stopped(self):
        """Shut down in good order, and start again afterwards."""
        self.popen.terminate()
        self.popen.wait(PATIENCE_S)
        self.popen = None
        try:
            yield
        finally:
            self.start()


class Shop:
    """Use it in a `with` block. Customers come by HTTP; the books are read in this process."""

    def __init__(self, folder, **settings):
        self.folder, self.port, self.processes, self.zones = folder, free_port(), {}, {}
        secrets = {"secret_key": token_hex(32), "ops_token": token_hex(32)}
        self.settings = {"data_dir": folder, "refuse_fallbacks": False, **secrets, **settings}
        self.app = create_app(OnlyTheseSettings(**self.settings))

    def __enter__(self):
        self.app.extensions["celery"].set_current()
        self.context = self.app.app_context()
        self.context.push()
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
        for engine in db.engines.values():
            engine.dispose()
        self.app.extensions["celery"].close()
        self.context.pop()

    def open(self, zones=None, concurrency=2, compact=False):
        """Migrate, and start everything. `zones` gives processes their own time zones."""
        migrate()
        self.zones = zones or {}
        self.add_web()
        for queue in QUEUES:
            if compact:
                self.add_worker(queue, ",".join(QUEUES), concurrency, "--beat-thread")
            else:
                self.add_worker(queue, queue, concurrency)
        if not compact:
            self.add_beat("beat")
        self.wait_for(self.serves, "the web server")
        for queue in QUEUES:
            self.ready(queue)
        return self

    def ready(self, queue):
        """Wait until that worker takes messages, and return it."""
        worker = self.processes[queue]
        self.wait_for(lambda: str(worker.popen.pid) in self.tally("ready"), f"the {queue} worker")
        return worker

    def add_web(self):
        web = f"--bind={HOST}:{self.port} --workers=2 --threads=8 --preload --no-control-socket"
        return self.add("web", "gunicorn", *web.split(), "app:create_app()")

    def add_worker(self, name, queues, concurrency, *flags):
        options = f"worker --queues={queues} --concurrency={concurrency} --loglevel=WARNING"
        return self.add(name, "celery", "--app=tests.real.faulty_worker", *options.split(), *flags)

    def add_beat(self, name):
        return self.add(name, "celery", "--app=app.worker", "beat", "--loglevel=INFO")

    def add(self, name, *module_and_arguments):
        command = [sys.executable, "-m", *module_and_arguments]
        return self.run(name, command, self.environment() | {"TZ": self.zones.get(name, "UTC")})

    def environment(self):
        ours = {f"{PREFIX}{name.upper()}": str(value) for name, value in self.settings.items()}
        return clean_environment() | ours | {"FAULTS": str(self.folder)}

    def run(self, name, command, environment):
        process = self.processes[name] = Process(command, environment, self.folder / f"{name}.log")
        process.start()
        return process

    def wait_for(self, check, what, timeout_s=PATIENCE_S):
        """Poll, but give up at once if a process has stopped that nobody stopped."""

        def look():
            for name, process in self.processes.items():
                if process.popen and not process.alive:
                    raise AssertionError(f"{name} stopped:\n{process.log.read_text()[-4000:]}")
            return check()

        try:
            return wait_until(look, what, timeout_s)
        except TimeoutError as error:
            error.add_note(f"The logs are in {self.folder}")
            raise

    # What a customer does.

    def http(self, method, path, timeout=PATIENCE_S, **options):
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            url = f"http://{HOST}:{self.port}{path}"
            return session.request(method, url, timeout=timeout, **options)

    def serves(self):
        with suppress(requests.ConnectionError):
            return self.http("GET", "/api/products").ok

    def post(self, basket, card="pm_card_visa", key=None, **options):
        basket = {basket: 1} if isinstance(basket, str) else basket
        items = [{"sku": sku, "quantity": quantity} for sku, quantity in basket.items()]
        body = {"email": "shopper@example.com", "items": items, "payment_method": card}
        headers = {"Idempotency-Key": key or token_hex(8)}
        return self.http("POST", "/api/orders", json=body, headers=headers, **options)

    def buy(self, basket, card="pm_card_visa"):
        reply = self.post(basket, card)
        assert reply.status_code == 202, reply.text
        return reply.json()["id"]

    def status(self, order_id):
        order = self.http("GET", f"/api/orders/{order_id}").json()
        return order["reason"] or order["status"]

    def outcome(self, order_id):
        """Wait for the order's end: "confirmed", or the reason why it was cancelled."""
        self.wait_for(lambda: self.order(order_id).finished_at, f"order {order_id} to end")
        return self.status(order_id)

    # What an operator or an accountant sees.

    def product(self, quantity=100, price_cents=PRICE_CENTS):
        sku = f"P{token_hex(4).upper()}"
        add_product(NewProduct(sku=sku, name="Mug", price_cents=price_cents, quantity=quantity))
        return sku

    def stock(self, sku):
        stock = shelf.levels()[sku]
        return stock.available, stock.reserved, stock.sold

    def order(self, order_id):
        with orders.read() as session:
            return session.get_one(Order, order_id)

    def ledger(self):
        return list(self.app.extensions["provider"].ledger())

    def payments(self, order_id):
        """The statuses of the order's payments, but for any that no card was ever tried on."""
        ours = [payment for payment in self.ledger() if payment.order_id == order_id]
        return [payment.status for payment in ours if payment.status is not Status.NEW]

    def dead_letters(self):
        letters = []
        for database, table, _ in SERVICES.values():
            with database.read() as session:
                letters += session.scalars(select(table).filter_by(closed_at=None))
        return letters

    def sql(self, service, statement, **values):
        with db.engines[service].begin() as connection:
            result = connection.execute(text(statement), values)
            return result.scalars().all() if result.returns_rows else None

    def unfinished(self):
        """Sagas of either kind that have something left to do, if only their mail."""
        tables = "sagas", "refunds", "statements_due"
        counts = (f"(SELECT count(*) FROM {each} WHERE due_at IS NOT NULL)" for each in tables)
        return self.sql("orders", f"SELECT {' + '.join(counts)}")[0]

    def assert_books_balance(self):
        self.wait_for(lambda: not self.unfinished(), "every saga to finish")
        assert audit(live=False).findings == []
        assert [letter.cause for letter in self.dead_letters()] == []

    # Faults, and their traces: see faulty_worker.py.

    def pause_at(self, point):
        (self.folder / f"pause-{point}").touch()

    def paused(self):
        """Wait until a pool child has paused, and return its process id."""
        file = self.wait_for(lambda: next(self.folder.glob("paused-*"), None), "a task to pause")
        return int(file.name.removeprefix("paused-"))

    def resume(self):
        for file in self.folder.glob("pause*"):
            file.unlink()

    def tally(self, name):
        file = self.folder / name
        return Counter(file.read_text().splitlines() if file.exists() else ())


def waiting_in(client, queue):
    """Redis has one list for each of a queue's priorities."""
    return sum(map(client.llen, client.keys(f"{queue}*")))
