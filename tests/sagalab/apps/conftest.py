"""Small apps, each faulty and mended. `test_distribution.py` also runs them on old versions."""

import os
from types import SimpleNamespace

import pytest
from celery import Celery
from sqlalchemy import create_engine, text

SCHEMA = """
    CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL);
    CREATE TABLE invoices (id INTEGER PRIMARY KEY, status TEXT NOT NULL,
                           made_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP);
    CREATE TABLE done (name TEXT PRIMARY KEY);
    INSERT INTO accounts VALUES (1, 100), (2, 100)
"""


class Database:
    def __init__(self, engine):
        self.engine = engine

    def run(self, sql, **values):
        """One transaction of one statement. The result is the number of rows that it changed."""
        with self.engine.begin() as connection:
            return connection.execute(text(sql), values).rowcount

    def column(self, sql, **values):
        with self.engine.connect() as connection:
            return list(connection.execute(text(sql), values).scalars())

    def one(self, sql, **values):
        return next(iter(self.column(sql, **values)), None)


class Gateway:
    def __init__(self):
        self.charges = []

    def charge(self, invoice, key=None):
        if key is None or (invoice, key) not in self.charges:
            self.charges.append((invoice, key))
        return f"ch_{len(self.charges)}"


@pytest.fixture(scope="session")
def postgres_url():
    if url := os.environ.get("SAGALAB_TEST_POSTGRES"):
        yield url
        return
    from tests.real.conftest import installed
    from workshop.servers import Postgres

    with installed(Postgres, fsync="off") as server:
        yield server.url()


@pytest.fixture
def postgres(postgres_url):
    driver = os.environ.get("SAGALAB_TEST_DRIVER", "psycopg")
    engine = create_engine(postgres_url.replace("://", f"+{driver}://"), future=True)
    with engine.begin() as connection:
        connection.execute(text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
    yield from _filled(engine)


@pytest.fixture
def sqlite(tmp_path):
    yield from _filled(create_engine(f"sqlite:///{tmp_path}/billing.db", future=True))


@pytest.fixture
def memory():
    yield from _filled(create_engine("sqlite://", future=True))


def _filled(engine):
    database = Database(engine)
    for statement in SCHEMA.split(";"):
        database.run(statement)
    yield database
    engine.dispose()


@pytest.fixture(params=["sqlite", "memory", "postgres"])
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def celery(tmp_path):
    """It names a Redis that does not exist, and is eager, as the settings of many suites are."""
    nowhere = f"redis+socket://{tmp_path}/absent.sock"
    app = Celery("billing", broker=nowhere, backend=nowhere, set_as_current=False, fixups=[])
    app.conf.update(task_always_eager=True, task_acks_late=True, task_reject_on_worker_lost=True)
    return app


@pytest.fixture
def credit(sqlite, celery):
    @celery.task(shared=False)
    def credit():
        sqlite.run("UPDATE accounts SET balance = balance + 10")

    return credit


@pytest.fixture
def services(sagalab):
    """`services.reset` is a `given` that makes a fresh `services.gateway`."""
    made = SimpleNamespace()
    made.reset = lambda: setattr(made, "gateway", sagalab.remote(Gateway()))
    return made


@pytest.fixture(params=[False, True], ids=["faulty", "mended"])
def mended(request):
    return request.param


@pytest.fixture
def check(sagalab, mended, celery):
    """The mended app is green. The faulty one is red, with a message that has these words."""

    def explore(red, **arguments):
        if mended:
            report = sagalab.explore(celery, **arguments)
            assert (report.broken, report.complete) == (0, True), str(report)
            assert report.schedules > 2
        else:
            with pytest.raises(AssertionError, match=red):
                sagalab.explore(celery, **arguments)

    return explore
