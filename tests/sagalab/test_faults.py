"""Mistakes that need a particular fault, each of which the explorer finds with that one alone."""

import sys
from contextlib import suppress

import pytest
from celery import Celery
from kombu.exceptions import OperationalError
from sqlalchemy import create_engine, text
from sqlalchemy.exc import DBAPIError

from sagalab.runtime import watchdog
from sagalab.scheduler.in_memory_app import InMemoryApp
from sagalab.scheduler.simulation import Simulation
from sagalab.search import schedules
from sagalab.search.explorer import Search, explore
from sagalab.search.schedules import Scenario


class App:
    """One table of seats, and one task that calls `work`."""

    def __init__(self, work, beat=False):
        celery = Celery(set_as_current=False, fixups=[])
        self.engine = create_engine("sqlite:///never-opened.sqlite")

        @celery.task(name="work", shared=False)
        def task():
            work(self)

        self.task = task
        celery.conf.beat_schedule = {"work": {"task": "work", "schedule": 5}} if beat else {}
        self.harness = InMemoryApp(celery, span_s=60)
        self.harness.add_database("seats", self.engine)
        self.harness.prepare(lambda: self.run("CREATE TABLE seats (id INTEGER PRIMARY KEY)"))

    def run(self, sql):
        with self.engine.begin() as connection:
            connection.execute(text(sql))

    def book(self):
        self.run("INSERT INTO seats VALUES (NULL)")

    def book_if_none(self):
        with self.engine.begin() as connection:
            if not connection.scalar(text("SELECT count(*) FROM seats")):
                connection.execute(text("INSERT INTO seats VALUES (NULL)"))

    def search(self, request, **options):
        scenario = Scenario("book", lambda lab: lab.request("ask", request))
        return explore(Search(lambda: Simulation(self.harness), audit, **options), [scenario])


def audit(lab):
    if len(lab.rows("seats", "seats")) > 1:
        yield "booked twice", ""


@pytest.mark.parametrize("copied", ["request", "message", "beat job"])
def test_two_copies_at_once_cost_one_fault(copied):
    app = App(App.book_if_none, beat=copied == "beat job")
    request = {"request": app.book_if_none, "message": app.task.delay, "beat job": list}[copied]

    assert app.search(request, only=["duplicate"]).broken == 0
    assert app.search(request, only=["overlap"]).damage["booked twice"]


@pytest.mark.parametrize("kind", ["commit", "publish"])
def test_code_that_takes_an_error_for_no_effect_is_found(kind):
    app = App(App.book)
    action = app.book if kind == "commit" else app.task.delay

    def try_twice():
        for _ in range(2):
            with suppress(DBAPIError, OperationalError):
                return action()

    assert app.search(try_twice, only=["fail"]).broken == 0
    report = app.search(try_twice, only=["lose-reply"])
    assert report.examples == {"booked twice": f"book/lose-reply@ask.{kind}.1"}


def spin(app):
    while True:
        pass


@pytest.mark.parametrize(
    ("work", "kind"), [(lambda _: sys.exit(), "exits"), (spin, "never settles")]
)
def test_code_that_exits_or_spins_is_damage(monkeypatch, work, kind):
    monkeypatch.setattr(watchdog, "LIMIT_S", 0.3)
    app = App(work)

    assert app.search(app.task.delay, faults=0).examples == {kind: "book"}


def test_an_exception_that_no_fault_explains_is_kept_with_its_traceback():
    app = App(lambda app: app.run("SELECT no_such_column FROM seats"))
    scenario = Scenario("book", lambda lab: lab.request("ask", app.task.delay))

    with Simulation(app.harness) as lab:
        [error] = schedules.replay(lab, scenario, (), audit).errors

    assert "no such column" in error.summary
    assert "test_faults.py" in error.traceback
