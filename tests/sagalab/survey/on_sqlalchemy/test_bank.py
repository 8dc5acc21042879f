"""A suite as people write one. STYLE chooses among the usual ways to isolate its tests."""

import os

import bank
import fakeredis
import pytest
from bank import Account, Base, Session
from sqlalchemy import create_engine, event

STYLE = os.environ.get("STYLE", "commits")
REDIS = fakeredis.FakeRedis()


class Gateway:
    def __init__(self):
        self.paid = {}

    def pay(self, amount, reference):
        self.paid.setdefault(reference, amount)


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    file = tmp_path_factory.mktemp("bank") / "bank.sqlite"
    url = os.environ.get("SAGALAB_TEST_POSTGRES") or f"sqlite:///{file}"
    engine = create_engine("sqlite://" if STYLE == "memory" else url)
    if engine.name == "sqlite":
        event.listen(engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous = OFF"))
    Base.metadata.create_all(engine)
    yield engine
    Base.metadata.drop_all(engine)


@pytest.fixture
def database(engine, monkeypatch):
    if STYLE in ("commits", "memory"):
        Session.configure(bind=engine)
        yield
        Session.remove()
        Base.metadata.drop_all(engine)
        Base.metadata.create_all(engine)
        return
    with engine.connect() as connection, connection.begin() as outer:
        if STYLE == "savepoints":
            if engine.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            Session.configure(join_transaction_mode="create_savepoint")
        Session.configure(bind=connection)
        if STYLE == "flushes":
            monkeypatch.setattr(Session, "commit", Session.flush)
        yield
        Session.remove()
        outer.rollback()


@pytest.fixture
def pk(database):
    account = Account()
    Session.add(account)
    Session.commit()
    return account.id


@pytest.fixture
def texts(monkeypatch):
    sent = []
    REDIS.flushall()
    monkeypatch.setattr(bank, "redis", REDIS)
    monkeypatch.setattr(bank, "text_the_owner", lambda pk: sent.append(pk))
    return sent


def test_opening(database):
    bank.open_account()
    assert Session.query(Account).one().balance == 105


def test_interest(pk):
    bank.add_interest(pk)
    assert Session.get(Account, pk).balance == 105


def test_leaving(pk):
    bank.leave(pk)
    assert Session.get(Account, pk).state == "closed"


def test_two_commits(pk):
    bank.in_two_commits.delay(pk)
    assert Session.get(Account, pk).state == "charged"


def test_paying_out(pk, monkeypatch):
    monkeypatch.setattr(bank, "gateway", Gateway())
    bank.pay_out(pk)
    assert list(bank.gateway.paid.values()) == [100]


@pytest.mark.parametrize("task", [bank.text, bank.text_once])
def test_texts(task, texts):
    task.delay(1)
    assert texts == [1]
