"""Each of Celery's ways to send, retry and join tasks."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from celery import chain, chord, group, shared_task
from celery.schedules import crontab

pytestmark = pytest.mark.slow

CREDIT = "UPDATE accounts SET balance = balance + 10 WHERE id = :id"
ONCE = f"{CREDIT} AND balance = 100"


def balances(db):
    return db.column("SELECT balance FROM accounts ORDER BY id")


def test_a_shared_task_that_retries_by_itself_needs_a_key(services, mended, check):
    @shared_task(name=f"charge_{mended}", autoretry_for=(OSError,), retry_backoff=True)
    def charge():
        services.gateway.charge(1, key="invoice-1" if mended else None)

    def buy():
        charge.delay()  # a shared task belongs to whichever app is current when it is used

    def then():
        assert len(services.gateway.charges) < 2, "charged twice"

    without = ["duplicate", "crash"]
    red = "idempotency key(.|\n)*lose-reply@charge"
    check(red, given=services.reset, when=[buy], then=then, without=without)


@pytest.mark.parametrize("how", ["countdown", "eta"])
def test_a_timer_must_not_cancel_what_was_paid_meanwhile(sqlite, celery, how, mended, check):
    @celery.task(shared=False)
    def expire(due):
        assert datetime.now(UTC) >= datetime.fromisoformat(due)
        sqlite.run("UPDATE invoices SET status = 'expired'" + " WHERE status = 'open'" * mended)

    def reserve():
        sqlite.run("INSERT INTO invoices (id, status) VALUES (1, 'open')")
        due = datetime.now(UTC) + timedelta(minutes=15)
        expire.apply_async([due.isoformat()], **{how: 900 if how == "countdown" else due})

    def pay():
        return sqlite.run("UPDATE invoices SET status = 'paid' WHERE status = 'open'")

    def then(results):
        assert results[1] != 1 or sqlite.one("SELECT status FROM invoices") == "paid"

    check("15 minutes later", when=[reserve, pay], then=then)


@pytest.mark.parametrize("shape", ["link", "chain", "group", "chord"])
def test_the_second_task_of_any_canvas_can_run_twice(sqlite, celery, shape, mended, check):
    @celery.task(shared=False)
    def first():
        sqlite.run(ONCE, id=1)

    @celery.task(shared=False)
    def second():
        sqlite.run(ONCE if mended else CREDIT, id=2)

    send = {
        "link": lambda: first.apply_async(link=second.si()),
        "chain": lambda: chain(first.si(), second.si()).delay(),
        "group": lambda: group(first.si(), second.si()).delay(),
        "chord": lambda: chord([first.si(), first.si()])(second.si()),
    }
    seen = []

    def then():
        seen.append(balances(sqlite))
        assert max(seen[-1]) <= 110, "credited twice"

    check("credited twice", when=[send[shape]], then=then)
    assert seen[0] == [110, 110]


def test_a_chord_gets_each_result_once_and_in_order(sagalab, sqlite, celery):
    @celery.task(shared=False)
    def double(number):
        return 2 * number

    @celery.task(shared=False)
    def total(numbers):
        sqlite.run("INSERT OR IGNORE INTO done VALUES (:name)", name=str(numbers))

    def then(results):
        if not isinstance(results[0], Exception):
            assert sqlite.column("SELECT name FROM done") == ["[2, 4]"]

    def send():
        return chord(double.s(each) for each in (1, 2))(total.s())

    # Celery 5.7 acknowledges a dead child's task if its success is stored, so no callback comes.
    known = {"accept": "crash@double.publish.1", "without": ["lose", "fail", "outage"]}
    assert sagalab.explore(celery, [send], then, **known).complete


def test_link_error_undoes_the_first_step_when_the_second_gives_up(
    sqlite, celery, services, mended, check
):
    @celery.task(shared=False)
    def charge():
        services.gateway.charge(1, key="once")

    @celery.task(shared=False)
    def release():
        sqlite.run("DELETE FROM invoices")

    def given():
        services.reset()
        sqlite.run("INSERT INTO invoices (id, status) VALUES (1, 'held')")

    def buy():
        return charge.apply_async(link_error=release.si() if mended else None)

    def then(results):
        if not isinstance(results[0], Exception):
            assert services.gateway.charges or not sqlite.one("SELECT id FROM invoices"), "held"

    check(
        "fails once at calling Gateway.charge", given=given, when=[buy], then=then, without="lose"
    )


def test_a_task_that_is_acknowledged_early_is_lost_in_a_crash(sqlite, celery, mended, check):
    @celery.task(shared=False, acks_late=mended, autoretry_for=(Exception,), retry_backoff=60)
    def credit():
        sqlite.run(ONCE, id=1)

    def then(results):
        assert isinstance(results[0], Exception) or balances(sqlite)[0] == 110

    check("late acknowledgement", when=[credit.delay], then=then, without=["lose"])


@pytest.mark.parametrize("every", [5, timedelta(minutes=5), crontab(minute=7), crontab(0, 3)])
def test_beat_resends_what_a_crash_or_a_lost_message_left_open(
    sqlite, celery, every, mended, check
):
    @celery.task(shared=False)
    def pay():
        sqlite.run("UPDATE invoices SET status = 'paid' WHERE status = 'open'")

    @celery.task(name="sweep", shared=False)
    def sweep(status):
        if sqlite.one("SELECT id FROM invoices WHERE status = :status", status=status):
            pay.delay()

    def bill():
        sqlite.run("INSERT INTO invoices (id, status) VALUES (1, 'open')")
        pay.delay()

    def then():
        assert sqlite.one("SELECT status FROM invoices") != "open", "left open"

    celery.add_periodic_task(every, sweep.s("open" if mended else "pending"))
    check("left open(.|\n)*outbox", when=[bill], then=then)


def test_a_crontab_goes_by_the_apps_time_zone(sagalab, sqlite, celery):
    @celery.task(name="close_the_day", shared=False)
    def close_the_day():
        local = datetime.now(ZoneInfo("Asia/Kolkata"))
        sqlite.run("INSERT INTO done VALUES (:name)", name=f"{local:%H:%M}")

    def then():
        assert sqlite.column("SELECT name FROM done") == ["03:15"]

    celery.conf.timezone = "Asia/Kolkata"
    celery.conf.beat_schedule = {"day": {"task": "close_the_day", "schedule": crontab(15, 3)}}
    assert sagalab.explore(celery, [lambda: None], then, faults=0).schedules == 1


@pytest.mark.parametrize("racer", ["request", "message"])
def test_a_task_races_with_what_comes_before_or_after_it(sqlite, celery, racer, mended, check):
    """In the listed order, the careless one is never the one that stalls."""

    @celery.task(shared=False)
    def add_interest():
        balance = balances(sqlite)[0]
        sql = "UPDATE accounts SET balance = :new WHERE id = 1" + " AND balance = :old" * mended
        sqlite.run(sql, new=balance + 1, old=balance)

    @celery.task(shared=False)
    def deposit():
        with sqlite.engine.begin() as connection:
            connection.exec_driver_sql("INSERT INTO done VALUES ('deposit')")
            connection.exec_driver_sql("UPDATE accounts SET balance = balance + 10")

    def then():
        assert not sqlite.one("SELECT name FROM done") or balances(sqlite)[0] >= 110, "lost"

    if racer == "request":
        check(r"\+late-2/next-request", when=[add_interest.delay, deposit.run], then=then)
    else:
        both = group(deposit.si(), add_interest.si())
        check(r"\+newest-first/overtake", when=[lambda: both.clone().delay()], then=then)


def test_a_request_can_wait_for_a_result(sagalab, celery):
    @celery.task(shared=False)
    def add(a, b):
        return a + b

    seen = []
    sagalab.explore(celery, [lambda: add.delay(1, 2).get(timeout=5)], lambda r: seen.append(r[0]))

    assert seen[0] == 3
    assert "TimeoutError" in {type(each).__name__ for each in seen}


@pytest.mark.parametrize("by", ["beat", "countdown"])
def test_an_app_that_is_never_quiet_ends_at_the_horizon(sagalab, sqlite, celery, by):
    @celery.task(name="tick", shared=False)
    def tick():
        sqlite.run(CREDIT, id=1)
        if by == "countdown":
            tick.apply_async(countdown=60)

    def then():
        assert balances(sqlite)[0] == 100 + 10 * 11

    if by == "beat":
        celery.conf.beat_schedule = {"tick": {"task": "tick", "schedule": 60}}
    sagalab.explore(celery, [tick.delay], then, faults=0, horizon=timedelta(minutes=10))
