"""What a real worker and its broker do to a task. Each app has one fault, and a mended twin."""

import time
from contextvars import ContextVar
from threading import local

import pytest
from celery import VERSION, chord, signals
from celery.exceptions import Reject, SoftTimeLimitExceeded
from celery.worker.request import Request
from sqlalchemy import text
from sqlalchemy.orm import Session, scoped_session, sessionmaker

pytestmark = pytest.mark.slow

CREDIT = "UPDATE accounts SET balance = balance + 10 WHERE id = 1"
ONCE = f"{CREDIT} AND balance = 100"
NO_COPIES = ["duplicate", "lose", "races"]
NO_ERRORS = [*NO_COPIES, "fail", "outage", "lose-reply"]
ONLY_TIME = [*NO_ERRORS, "crash"]
BEFORE_5_7 = tuple(VERSION[:2]) < (5, 7)


@pytest.fixture
def celery(celery):
    """Celery's own defaults, which acknowledge early."""
    celery.conf.update(task_acks_late=False, task_reject_on_worker_lost=False)
    return celery


@pytest.fixture
def connect():
    """Connects a function to a signal, until the test ends."""
    connected = []
    yield lambda signal, function: connected.append((signal, signal.connect(function)))
    for signal, function in connected:
        signal.disconnect(function)


def balance(db):
    return db.one("SELECT balance FROM accounts WHERE id = 1")


def done(db):
    return db.column("SELECT name FROM done")


def mark(db, name):
    db.run("INSERT INTO done VALUES (:name) ON CONFLICT DO NOTHING", name=name)


def credited_once_at_most(db):
    def then():
        assert balance(db) <= 110, "credited twice"

    return then


def credited_if_sent(db):
    def then(results):
        assert isinstance(results[0], Exception) or balance(db) == 110, "never credited"

    return then


# The whole worker dies


@pytest.mark.parametrize("broker", ["redis://", "amqp://"])
@pytest.mark.parametrize("acks_on_failure", [True, False])
def test_late_acks_alone_repeat_a_task_whose_whole_worker_died(
    sqlite, celery, broker, acks_on_failure, mended, check
):
    celery.conf.broker_url = broker

    @celery.task(shared=False, acks_late=True, acks_on_failure_or_timeout=acks_on_failure)
    def credit():
        sqlite.run(ONCE if mended else CREDIT)

    later = "60 minutes later" if broker == "redis://" else "died before [^\n]*\n[^\n]*redelivered"
    red = f"credited twice(.|\n)*{later}(.|\n)*kill-worker@credit"
    check(red, when=[credit.delay], then=credited_once_at_most(sqlite), without=NO_ERRORS)


def test_no_errback_makes_up_for_an_early_ack_if_the_whole_worker_dies(
    sqlite, celery, mended, check
):
    @celery.task(shared=False, acks_late=mended)
    def credit():
        sqlite.run(ONCE)

    def send():
        credit.apply_async(link_error=credit.si())

    then = credited_if_sent(sqlite)
    check("kill-worker@credit", when=[send], then=then, without=NO_ERRORS, horizon=60)


def test_a_worker_that_restarts_sends_worker_ready(sqlite, celery, connect, mended, check):
    @celery.task(shared=False, ignore_result=True)
    def credit():
        sqlite.run(ONCE)

    if mended:
        connect(signals.worker_ready, lambda **_: credit.delay())
    connect(signals.task_failure, lambda **_: credit.delay())
    check("kill-worker@", when=[credit.delay], then=credited_if_sent(sqlite), without=NO_ERRORS)


# The main process


@pytest.mark.parametrize("by", ["errback", "signal"])
def test_a_child_that_dies_after_its_commit_has_failed(sqlite, celery, connect, by, mended, check):
    @celery.task(shared=False)
    def ship():
        mark(sqlite, "shipped")

    @celery.task(shared=False)
    def refund():
        if not (mended and done(sqlite)):
            mark(sqlite, "refunded")

    def then():
        assert len(done(sqlite)) <= 1, "shipped and refunded"

    def send():
        ship.apply_async(link_error=refund.si() if by == "errback" else None)

    if by == "signal":
        connect(signals.task_failure, lambda **_: refund.delay())
    check("crash@ship", when=[send], then=then, without=NO_ERRORS)


def test_a_rejected_message_fails_its_task_from_celery_5_7(sagalab, sqlite, celery):
    @celery.task(shared=False, acks_late=True)
    def skip():
        raise Reject("already handled", requeue=False)

    @celery.task(shared=False)
    def alarm():
        mark(sqlite, "alarm")

    def then():
        assert done(sqlite) == ([] if BEFORE_5_7 else ["alarm"])

    sagalab.explore(celery, [lambda: skip.apply_async(link_error=alarm.si())], then, faults=0)


def test_the_main_process_uses_the_tasks_own_request_class(sqlite, celery, mended, check):
    class Retrying(Request):
        def on_failure(self, *args, **options):
            super().on_failure(*args, **options)
            credit.delay()

    @celery.task(shared=False, ignore_result=True, Request=Retrying if mended else Request)
    def credit():
        sqlite.run(ONCE)

    without = [*NO_ERRORS, "kill-worker"]
    check("crash@credit", when=[credit.delay], then=credited_if_sent(sqlite), without=without)


def test_a_worker_says_that_it_received_a_message(sagalab, sqlite, celery, connect):
    @celery.task(name="credit", shared=False)
    def credit():
        sqlite.run(ONCE)

    def then():
        assert done(sqlite) == ["credit"]

    connect(signals.task_received, lambda request, **_: mark(sqlite, request.name))
    sagalab.explore(celery, [credit.delay], then, faults=0)


def test_a_requeue_does_nothing_after_an_early_ack(sqlite, celery, mended, check):
    @celery.task(shared=False, bind=True, acks_late=mended)
    def credit(self):
        if not self.request.delivery_info["redelivered"]:
            raise Reject("not yet", requeue=True)
        sqlite.run(ONCE)

    check("never credited", when=[credit.delay], then=credited_if_sent(sqlite), without=ONLY_TIME)


def test_an_expired_part_fails_its_chord(sqlite, celery, mended, check):
    @celery.task(shared=False)
    def part():
        pass

    @celery.task(shared=False)
    def close():
        mark(sqlite, "closed")

    def send():
        body = close.si().on_error(close.si()) if mended else close.si()
        chord([part.si(), part.si().set(expires=60)], body).delay()

    def then():
        assert done(sqlite), "left open"

    check("has expired(.|\n)*delay@part", when=[send], then=then, without=ONLY_TIME)


@pytest.mark.parametrize("broker", ["redis://", "amqp://"])
def test_only_on_redis_does_a_worker_hear_of_what_expired_in_the_queue(
    sagalab, sqlite, celery, connect, broker
):
    celery.conf.broker_url, heard = broker, []

    @celery.task(shared=False)
    def remind():
        pass

    connect(signals.task_revoked, lambda expired, **_: heard.append(expired))
    sagalab.explore(
        celery, [lambda: remind.apply_async(expires=9)], lambda: None, without=ONLY_TIME
    )

    assert heard == ([True] if broker == "redis://" else [])


@pytest.mark.parametrize("mend", ["a check", "a state file"])
def test_a_worker_that_restarts_forgets_a_revoke(sqlite, celery, mend, mended, check):
    if mended and mend == "a state file":
        celery.conf.worker_state_db = "worker.state"

    @celery.task(shared=False)
    def renew():
        if not (mended and mend == "a check" and done(sqlite)):
            sqlite.run(CREDIT)

    def subscribe_and_cancel():
        renew.apply_async(countdown=600).revoke()
        mark(sqlite, "cancelled")

    def then():
        assert not done(sqlite) or balance(sqlite) == 100, "renewed"

    check(
        "forgets that renew was revoked", when=[subscribe_and_cancel], then=then, without=NO_ERRORS
    )


def test_a_terminated_task_stops_half_way(sqlite, celery, mended, check):
    @celery.task(shared=False)
    def move():
        with sqlite.engine.begin() as connection:
            connection.execute(text(CREDIT))
            if mended:
                connection.execute(text("INSERT INTO done VALUES ('moved')"))
        if not mended:
            mark(sqlite, "moved")

    @celery.task(shared=False)
    def cancel():
        celery.control.revoke("the-move", terminate=True)

    def then():
        assert bool(done(sqlite)) == (balance(sqlite) == 110), "half done"

    when = [lambda: move.apply_async(task_id="the-move"), cancel.delay]
    without = ["duplicate", "lose", "crash", "fail", "outage", "lose-reply"]
    check("move is terminated", when=when, then=then, without=without)


def test_a_task_may_not_wait_for_another(sqlite, celery, mended, check):
    @celery.task(shared=False)
    def price():
        return 10

    @celery.task(shared=False)
    def credit(amount=None):
        if amount or price.delay().get():
            sqlite.run(ONCE)

    send = (lambda: (price.s() | credit.s()).delay()) if mended else credit.delay
    check("Never call result.get", when=[send], then=credited_if_sent(sqlite), without=ONLY_TIME)


# A child lives on


@pytest.mark.parametrize("mend", ["remove", "one task a child"])
def test_the_next_task_commits_what_the_last_left_in_its_session(db, celery, mend, mended, check):
    session = scoped_session(sessionmaker(db.engine))
    if mended and mend == "one task a child":
        celery.conf.worker_max_tasks_per_child = 1

    @celery.task(shared=False)
    def give_up():
        session.execute(text(CREDIT))
        if mended and mend == "remove":
            session.remove()

    @celery.task(shared=False)
    def note():
        session.execute(text("INSERT INTO done VALUES ('noted')"))
        session.commit()

    def then():
        assert balance(db) == 100, "credited"

    check(
        "credited", when=[lambda: (give_up.si() | note.si()).delay()], then=then, without=ONLY_TIME
    )


def test_the_next_task_may_get_another_child(sqlite, celery, mended, check):
    session = scoped_session(sessionmaker(sqlite.engine))

    @celery.task(shared=False)
    def credit():
        session.execute(text(CREDIT))
        if mended:
            session.commit()

    @celery.task(shared=False)
    def save():
        session.commit()

    when, then = [lambda: (credit.si() | save.si()).delay()], credited_if_sent(sqlite)
    check("recycle@save", when=when, then=then, without=ONLY_TIME)


def test_a_context_variable_reaches_the_next_task(sqlite, celery, mended, check):
    tenant = ContextVar("tenant", default="nobody")

    @celery.task(shared=False)
    def first():
        token = tenant.set("acme")
        if mended:
            tenant.reset(token)

    @celery.task(shared=False)
    def second():
        mark(sqlite, tenant.get())

    def then():
        assert done(sqlite) != ["acme"], "another tenant"

    check("another tenant", when=[first.delay, second.delay], then=then, without=ONLY_TIME)


def test_each_new_child_gets_worker_process_init(sqlite, celery, connect, mended, check):
    child = local()

    @celery.task(shared=False, acks_late=True, reject_on_worker_lost=True)
    def credit():
        getattr(child, "run", lambda sql: None)(ONCE)

    if mended:
        connect(signals.worker_process_init, lambda **_: setattr(child, "run", sqlite.run))
    check("never credited", when=[credit.delay], then=credited_if_sent(sqlite), without=NO_ERRORS)


@pytest.mark.parametrize("kind", ["scoped", "global"])
def test_an_idle_childs_open_transaction_holds_up_no_search(sagalab, db, celery, kind):
    session = scoped_session(sessionmaker(db.engine)) if kind == "scoped" else Session(db.engine)

    @celery.task(shared=False)
    def give_up():
        session.execute(text(CREDIT))

    def send_and_credit():
        give_up.delay()
        time.sleep(1)
        session.execute(text(CREDIT))
        session.commit()

    then = credited_if_sent(db)
    assert sagalab.explore(celery, [send_and_credit], then, without=ONLY_TIME).complete


# Time


@pytest.mark.parametrize("limit", ["soft_time_limit", "time_limit"])
def test_a_time_limit_strikes_during_a_slow_call(sqlite, celery, services, limit, mended, check):
    limits = {"soft_time_limit": 25, "time_limit": 30} if mended else {limit: 30}

    @celery.task(shared=False, **limits)
    def export():
        mark(sqlite, "in progress")
        try:
            services.gateway.charge(1)
        except SoftTimeLimitExceeded:
            if not mended:
                raise
        sqlite.run("DELETE FROM done")

    def then():
        assert not done(sqlite), "in progress for ever"

    red = f"{'soft' if 'soft' in limit else 'hard'} time limit of 30"
    check(red, given=services.reset, when=[export.delay], then=then, without=ONLY_TIME)


def test_the_apps_own_time_limit_holds_for_every_task(celery, services, mended, check):
    celery.conf.task_time_limit = None if mended else 30

    @celery.task(shared=False)
    def charge():
        time.sleep(60)
        services.gateway.charge(1)

    def then():
        assert services.gateway.charges

    red = "hard time limit of 30"
    check(red, given=services.reset, when=[charge.delay], then=then, only=["delay", "stall"])


def test_a_call_may_have_worked_when_the_limit_strikes(celery, services, mended, check):
    @celery.task(shared=False, autoretry_for=(SoftTimeLimitExceeded,))
    def charge():
        services.gateway.charge(1, key="once" if mended else None)

    def then():
        assert len(services.gateway.charges) <= 1, "charged twice"

    when = [lambda: charge.apply_async(soft_time_limit=5)]
    check("slow-reply@charge", given=services.reset, when=when, then=then, without=ONLY_TIME)


@pytest.mark.parametrize("mend", ["a longer timeout", "RabbitMQ"])
@pytest.mark.parametrize("by", ["countdown", "sleep"])
def test_what_outlasts_the_visibility_timeout_runs_twice(sqlite, celery, by, mend, mended, check):
    if mended and mend == "RabbitMQ":
        celery.conf.broker_url = "amqp://"
    celery.conf.broker_transport_options = {"visibility_timeout": 300}
    if mended and mend == "a longer timeout":
        celery.conf.broker_transport_options = {"visibility_timeout": 900}

    @celery.task(shared=False, acks_late=by == "sleep")
    def credit():
        time.sleep(600 if by == "sleep" else 0)
        sqlite.run(CREDIT)

    when = [lambda: credit.apply_async(countdown=600 if by == "countdown" else 0)]
    without = [each for each in ONLY_TIME if each != "lose"]
    check("redeliver@credit", when=when, then=credited_once_at_most(sqlite), without=without)


def test_a_time_limit_beyond_the_visibility_timeout_allows_a_second_copy(
    sqlite, celery, services, mended, check
):
    @celery.task(shared=False, acks_late=True, time_limit=600 if mended else 7200)
    def charge():
        services.gateway.charge(1)

    def then():
        assert len(services.gateway.charges) <= 1, "charged twice"

    red = "visibility timeout of 60 minutes"
    check(red, given=services.reset, when=[charge.delay], then=then, without=ONLY_TIME)


# Versions


@pytest.mark.parametrize("same_result", [True, False])
def test_up_to_celery_5_6_a_chord_part_with_a_new_result_counts_twice(
    sagalab, sqlite, celery, same_result
):
    @celery.task(shared=False)
    def part(name):
        sqlite.run(CREDIT)
        mark(sqlite, name)
        return name if same_result else balance(sqlite)

    @celery.task(shared=False)
    def close():
        seen.add(len(done(sqlite)))

    def send():
        chord([part.si("quick"), part.si("slow").set(countdown=60)], close.si()).delay()

    seen, without = set(), [each for each in ONLY_TIME if each != "duplicate"]
    sagalab.explore(celery, [send], lambda: None, without=without)

    assert seen == ({1, 2} if BEFORE_5_7 and not same_result else {2})
