"""A search never passes for the wrong reason, and says what it could not do."""

import asyncio
import sys
import threading
import time
import uuid

import pytest
from celery import VERSION
from sqlalchemy import text
from sqlalchemy.orm import Session

from sagalab.runtime import strands, watchdog
from sagalab.runtime.watch import LabError

pytestmark = pytest.mark.slow


def nothing():
    pass


@pytest.fixture
def at_most_once(sqlite):
    def then():
        assert sqlite.one("SELECT balance FROM accounts") <= 110, "credited twice"

    return then


def test_a_run_that_changes_nothing_is_an_error(sagalab, celery, sqlite):
    with pytest.raises(LabError, match="no commit, message or remote call"):
        sagalab.explore(celery, [lambda: sqlite.one("SELECT 1")], nothing)


def test_a_run_in_which_every_request_raises_is_an_error(sagalab, celery, credit):
    with pytest.raises(LabError, match=r"every function of `when` raised.*ZeroDivisionError"):
        sagalab.explore(celery, [lambda: credit.delay() and 1 / 0], nothing)


@pytest.mark.parametrize(("strict", "key"), [(False, None), (True, None), (True, "once")])
def test_a_fake_that_is_not_reset_is_an_error(sagalab, celery, services, strict, key):
    services.reset()

    def then():
        assert not strict or len(services.gateway.charges) == 1

    with pytest.raises(LabError, match="differs when it is repeated"):
        sagalab.explore(celery, [lambda: services.gateway.charge(1, key)], then)


def test_random_ids_are_the_same_in_each_run_and_counted_ones_may_differ(sagalab, celery, services):
    ids = []

    def given():
        services.reset()
        ids.append(uuid.uuid4())

    def pay():
        services.gateway.charge(len(ids), key=str(uuid.uuid4()))

    assert sagalab.explore(celery, [pay], nothing, given).complete
    assert len(set(ids)) == 1


def test_known_failures_are_accepted_by_name_and_no_others(sagalab, celery, credit, at_most_once):
    def explore(**options):
        return sagalab.explore(celery, [credit.delay], at_most_once, **options)

    known = ["old_name/crash@credit.result.1", "kill-worker@*"]
    if tuple(VERSION[:2]) < (5, 7):  # which repeat a task whose success is stored
        known.append("crash@credit.finish.1")
    with pytest.raises(AssertionError, match="credited twice"):
        explore(accept=known)

    report = explore(accept=[*known, "lose@never.*"], without=[" Duplicate "])

    assert (report.broken, len(report.accepted)) == (0, len(known) + 1)
    assert "lose@never.*" in report.notes[0]


def test_two_faults_find_what_one_cannot(sagalab, celery, credit, sqlite):
    def then():
        assert sqlite.one("SELECT balance FROM accounts") <= 120

    assert sagalab.explore(celery, [credit.delay], then).complete
    with pytest.raises(AssertionError, match=r"replay=[^/]+(/[^/\s]+){2}\s"):
        sagalab.explore(celery, [credit.delay], then, faults=2)


def test_everything_is_as_it_was_after_a_search(sagalab, celery, credit, sqlite, at_most_once):
    sleep = time.sleep

    with pytest.raises(AssertionError):
        sagalab.explore(celery, [credit.delay], at_most_once)

    assert sqlite.one("SELECT balance FROM accounts") == 100
    assert (celery.conf.task_always_eager, time.sleep) == (True, sleep)
    assert celery.connection_for_write().transport_cls == "redis"
    assert type(celery.backend).__name__ == "RedisBackend"


def test_a_session_on_the_tests_own_connection_is_refused(sagalab, celery, sqlite):
    with sqlite.engine.connect() as connection, pytest.raises(LabError, match="bind sessions"):
        sagalab.explore(celery, [lambda: Session(connection).execute(text("SELECT 1"))], nothing)


@pytest.mark.parametrize(("bug", "told"), [("exit", "sys.exit"), ("loop", "never ends")])
def test_a_task_that_exits_or_never_ends_fails(sagalab, celery, monkeypatch, bug, told):
    monkeypatch.setattr(watchdog, "LIMIT_S", 0.5)

    @celery.task(shared=False)
    def work():
        while bug == "loop":
            nothing()
        sys.exit()

    with pytest.raises(AssertionError, match=rf"{told}.*test_honesty\.py:\d+"):
        sagalab.explore(celery, [work.delay], nothing)


def test_a_wait_for_a_threading_lock_is_an_error_and_no_hang(sagalab, celery, credit, monkeypatch):
    monkeypatch.setattr(strands, "PATIENCE_S", 0.5)
    lock = threading.Lock()

    def pay():
        with lock:
            credit.delay()

    with pytest.raises(LabError, match=r"waits at .*test_honesty\.py"):
        sagalab.explore(celery, [pay, pay], nothing)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"celery": "app"}, "takes the Celery app"),
        ({"when": [None]}, "Did you call one"),
        ({"when": []}, "at least one"),
        ({"faults": -1}, "whole number"),
        ({"without": ["flood"]}, "No kind of fault is called 'flood'"),
        ({"only": ["crash"], "without": "crash"}, "leaves no kind of fault"),
        ({"periodic": [nothing]}, "periodic= takes a dict"),
        ({"periodic": {nothing: "hourly"}}, "periodic= takes seconds"),
        ({"when": [lambda: asyncio.sleep(0)]}, "returned a coroutine"),
        ({"then": lambda: asyncio.sleep(0)}, "returned a coroutine"),
        ({"horizon": "1h"}, "horizon= takes seconds"),
        ({"then": lambda: False}, "Use `assert`"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(sagalab, celery, credit, wrong, cause):
    with pytest.raises(LabError, match=cause):
        sagalab.explore(**{"celery": celery, "when": [credit.delay], "then": nothing} | wrong)
