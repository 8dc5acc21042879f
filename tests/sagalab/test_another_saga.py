"""The lab knows nothing of shops. Here it explores a saga that books one seat."""

import time
from contextlib import suppress
from uuid import uuid4

import pytest
from celery import Celery
from kombu.exceptions import OperationalError
from sqlalchemy import create_engine, text

from sagalab import InMemoryApp, Scenario, Search, Simulation, Unrepeatable, explore


def booking(ticket_of):
    """A saga whose one task books a seat under the name that `ticket_of(task)` gives."""
    celery = Celery(set_as_current=False, fixups=[])
    celery.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)
    engine = create_engine("sqlite:///never-opened.sqlite")

    def write(sql, **values):
        with engine.begin() as connection:
            connection.execute(text(sql), values)

    @celery.task(name="book", bind=True, shared=False)
    def book(task):
        write("INSERT OR IGNORE INTO seats VALUES (:ticket)", ticket=ticket_of(task))

    def ask():
        with suppress(OperationalError):  # a web framework would answer 500
            book.delay()

    harness = InMemoryApp(celery, span_s=60)
    harness.add_database("seats", engine)
    harness.prepare(lambda: write("CREATE TABLE seats (ticket PRIMARY KEY)"))
    return harness, Scenario("one-seat", lambda trip: trip.request("ask", ask, key="ask"))


def audit(trip):
    if (seats := len(trip.rows("seats", "seats"))) > 1:
        yield "booked twice", f"{seats} seats"


def search(ticket_of, **options):
    harness, scenario = booking(ticket_of)
    return explore(Search(lambda: Simulation(harness), audit, **options), [scenario])


def test_a_natural_key_survives_any_two_faults():
    report = search(lambda task: "the-only-ticket", faults=2)

    assert (report.broken, report.complete) == (0, True)
    assert report.schedules > 50


@pytest.mark.slow
@pytest.mark.parametrize(
    "ticket_of",
    [lambda task: uuid4().hex, lambda task: task.request.id, lambda task: time.time()],
    ids=["a new id each time", "the task's id", "the time of day"],
)
def test_any_other_key_books_twice_with_or_without_short_cuts(ticket_of):
    quick, slow = (search(ticket_of, faults=2, shortcuts=each) for each in (True, False))

    assert quick == slow
    assert quick.damage["booked twice"]


def test_code_that_keeps_state_outside_its_databases_is_refused():
    harness, scenario = booking(lambda task: "ticket")
    turns = iter([scenario.play])
    fickle = Scenario("fickle", lambda trip: next(turns, lambda trip: None)(trip))

    with pytest.raises(Unrepeatable, match="global variable"):
        explore(Search(lambda: Simulation(harness), audit), [fickle])
