"""Each task's docstring gives its verdicts: repeat, interrupt, overlap and early."""

from celery import Celery, chain
from sqlalchemy import Column, DateTime, Integer, String, func, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import declarative_base, scoped_session, sessionmaker

app = Celery("bank", broker="memory://")
app.conf.update(task_always_eager=True, task_eager_propagates=True)
Session = scoped_session(sessionmaker())
Base = declarative_base()
gateway = redis = None  # the tests put fakes here


class Account(Base):
    __tablename__ = "account"
    id = Column(Integer, primary_key=True)
    balance = Column(Integer, default=100)
    state = Column(String, default="open")


class Entry(Base):
    __tablename__ = "entry"
    id = Column(Integer, primary_key=True)
    reference = Column(String, unique=True)
    made = Column(DateTime, server_default=func.now())


def text_the_owner(pk):
    raise NotImplementedError


@app.task(autoretry_for=(OSError,))
def add_interest(pk):
    """unsafe unsafe unsafe unsafe"""
    Session.get(Account, pk).balance += 5
    Session.commit()


@app.task
def deposit(pk, reference):
    """safe safe safe safe"""
    try:
        Session.add(Entry(reference=reference))
        Session.execute(update(Account).filter_by(id=pk).values(balance=Account.balance + 7))
        Session.commit()
    except IntegrityError:
        Session.rollback()


@app.task
def in_two_commits(pk):
    """safe unsafe unsafe unknown"""
    account = Session.get(Account, pk)
    if account.state == "open":
        Session.add(Entry())
        Session.commit()
        account.state = "charged"
        Session.commit()


@app.task
def close(pk):
    """safe safe safe safe"""
    account = Session.query(Account).filter_by(id=pk).with_for_update().one()
    if account.state == "open":
        account.state = "closed"
        Session.add(Entry())
    Session.commit()


@app.task
def pay_out(pk):
    """safe safe safe unknown"""
    account = Session.get(Account, pk)
    account.state = "paid"
    Session.flush()
    gateway.pay(account.balance, f"payout-{pk}")
    Session.commit()


@app.task
def text(pk):
    """unsafe unsafe unsafe unknown"""
    text_the_owner(pk)


@app.task
def text_once(pk):
    """safe unsafe safe unknown"""
    if redis.set(f"texted:{pk}", 1, nx=True):
        text_the_owner(pk)


def open_account():
    account = Account()
    Session.add(account)
    Session.flush()
    add_interest.delay(account.id)
    Session.commit()


def leave(pk):
    Session.get(Account, pk).balance = 0
    Session.commit()
    chain(deposit.si(pk, "last"), close.si(pk)).delay()
