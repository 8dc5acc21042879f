"""A search with a gap fails. It says why, and passes once the test accepts that gap by name."""

import re
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from contextvars import ContextVar
from unittest.mock import Mock

import pytest
from celery.schedules import crontab

from sagalab import LabError

pytestmark = pytest.mark.slow


def nothing():
    pass


@pytest.fixture
def gap(sagalab, celery):
    """The search fails for this gap alone, and no other name gets it through."""

    def explore(name, why, when, **options):
        with pytest.raises(LabError, match=why) as caught:
            sagalab.explore(celery, when, nothing, accept=["*", "unseen:nothing"], **options)
        assert re.findall(r'accept=\["(.*)"\]', str(caught.value)) == [name]
        report = sagalab.explore(celery, when, nothing, accept=f" {name.upper()} ", **options)
        assert report.gaps == [name]
        return report

    return explore


@pytest.mark.parametrize("what", ["file", "thread", "program", "sqlite", "mock:mock.charge"])
def test_what_the_lab_cannot_see(gap, credit, tmp_path, what):
    mock = Mock()

    def in_a_thread():
        (thread := threading.Thread(target=nothing)).start()
        thread.join()

    def connect():
        with closing(sqlite3.connect(":memory:")):
            pass

    touch = {
        "file": lambda: (tmp_path / "receipt").write_text("paid"),
        "thread": in_a_thread,
        "program": lambda: subprocess.run([sys.executable, "-S", "-c", ""]),
        "sqlite": connect,
    }.get(what, lambda: mock.charge())

    why = r"cannot see .*test_gaps\.py:\d+"
    assert not gap(f"unseen:{what}", why, [lambda: (touch(), credit.delay())], faults=0).complete


def test_schedules_that_were_dropped(gap, sqlite):
    from sqlalchemy import text
    from sqlalchemy.orm import Session

    with Session(sqlite.engine) as shared:

        def pay():
            shared.execute(text("UPDATE accounts SET balance = 1"))
            shared.commit()

        report = gap("unseen:shared-session", "no verdict", [pay, pay], only="next-request")

    assert "of these schedules had no verdict" in str(report)


def test_a_budget_that_runs_out(gap, credit):
    why = "ran out.*first faults were searched"
    assert not gap("budget", why, [credit.delay] * 3, faults=4, budget=2).complete


@pytest.mark.parametrize("how", ["computes", "is blocked", "queries"])
def test_no_run_outlives_the_budget(sagalab, celery, sqlite, how):
    """Without a budget, the lab would stop each of these later, and with another message."""
    released = threading.Event()

    def request():
        while not released.is_set():
            {"computes": nothing, "is blocked": released.wait}.get(how, query)()

    def query():
        sqlite.one("SELECT 1")

    try:
        with pytest.raises(LabError, match="ran out before the run with no fault"):
            sagalab.explore(celery, [request], nothing, budget=0.2, accept="budget")
    finally:
        released.set()


def test_a_far_horizon_does_not_outlive_the_budget(sagalab, celery, credit):
    options = {"periodic": {nothing: crontab()}, "horizon": 1e12, "budget": 0.5}
    with pytest.raises(LabError, match="ran out"):
        sagalab.explore(celery, [credit.delay], nothing, **options)


@pytest.mark.parametrize("sent", ["by a request", "by beat", "after a fault"])
def test_a_task_that_always_raises(gap, celery, credit, sqlite, sent):
    @celery.task(name="shop.refund", shared=False)
    def refund():
        sqlite.run("UPDATE acounts SET balance = 0")

    when = {
        "by a request": refund.delay,
        "by beat": credit.delay,
        "after a fault": lambda: credit.apply_async(link_error=refund.si()),
    }[sent]
    if sent == "by beat":
        celery.conf.beat_schedule = {"refund": {"task": "shop.refund", "schedule": 40_000}}

    assert gap("raises:refund", r"acounts \(at .*\.py:\d+", [when], only="fail").complete


def test_a_task_whose_fake_always_raises(gap, celery, services):
    @celery.task(shared=False, autoretry_for=(Exception,), max_retries=1)
    def charge():
        services.gateway.charge(invoice_id=7)

    gap("raises:charge", "invoice_id", [charge.delay], given=services.reset, only="fail")


def test_a_task_that_only_a_second_copy_gets_through(gap, celery, sqlite):
    @celery.task(shared=False)
    def credit():
        if sqlite.run("UPDATE accounts SET balance = 110 WHERE balance = 100"):
            raise KeyError("sku")

    gap("raises:credit", "KeyError", [credit.delay], only="duplicate")


def test_one_function_of_when_that_always_raises(gap, credit):
    gap("raises:when-2", "ZeroDivisionError", [credit.delay, lambda: 1 / 0], only="next-request")


def test_a_request_that_is_refused_only_when_it_comes_second_is_no_gap(sagalab, celery, sqlite):
    when = [lambda: sqlite.run("INSERT INTO done VALUES ('a')") for _ in range(2)]

    assert sagalab.explore(celery, when, nothing, only="next-request").complete


def test_a_task_that_is_due_beyond_the_horizon(gap, credit):
    gap("horizon:credit", "never ran", [lambda: credit.apply_async(countdown=200_000)], faults=0)


def test_only_with_a_kind_that_has_no_place(gap, credit):
    gap("only", "No fault of the kinds", [credit.delay], only="429")


def test_only_tries_those_kinds_and_no_others(sagalab, celery, credit, sqlite):
    def then():
        assert sqlite.one("SELECT balance FROM accounts") <= 110, "credited twice"

    report = sagalab.explore(celery, [credit.delay], then, only=[" Lose", "delay"])

    assert (report.schedules, report.complete) == (3, True)
    assert "only Lose, delay" in str(report)
    with pytest.raises(AssertionError, match="crash@credit"):
        sagalab.explore(celery, [credit.delay], then, only="crash")


def test_the_run_with_no_fault_cannot_be_accepted(sagalab, celery, credit):
    with pytest.raises(AssertionError, match="No fault at all"):
        sagalab.explore(celery, [credit.delay], pytest.fail, accept="*")


def test_a_context_variable_reaches_requests_and_not_tasks(sagalab, celery, sqlite):
    tenant, seen = ContextVar("tenant"), set()

    @celery.task(shared=False)
    def work():
        seen.add(("task", tenant.get(None)))

    def request():
        seen.add(("request", tenant.get(None)))
        tenant.set("the request's own")
        work.delay()

    periodic = {lambda: seen.add(("cron", tenant.get(None))): 3600}
    options = {"given": lambda: tenant.set("acme"), "only": "next-request", "periodic": periodic}
    sagalab.explore(celery, [request] * 2, nothing, **options)

    assert seen == {("request", "acme"), ("cron", "acme"), ("task", None)}


@pytest.mark.parametrize("every", [300, crontab(minute="*/5")], ids=["seconds", "crontab"])
def test_two_runs_of_a_cron_job_overlap(sqlite, mended, check, every):
    def collect():
        if time.time() > due and sqlite.one("SELECT 1 FROM invoices WHERE status = 'open'"):
            claimed = sqlite.run("UPDATE invoices SET status = 'paid' WHERE status = 'open'")
            if claimed or not mended:
                sqlite.run("UPDATE accounts SET balance = balance - 10")

    def bill():
        sqlite.run("INSERT INTO invoices (id, status) VALUES (1, 'open')")

    def then():
        assert sqlite.one("SELECT balance FROM accounts") == 90, "not collected once"

    due = time.time() + 600
    options = {"periodic": {collect: every}, "only": "overlap", "horizon": 1800}
    check(r"cron +collect starts(.|\n)*overlap@collect", when=[bill], then=then, **options)
