"""A periodic job that reads neither the clock nor chance is rehearsed once, not at many times."""

import random
import time
import uuid
from datetime import datetime, timedelta

import fakeredis
import pytest

pytestmark = pytest.mark.slow

OLDER_THAN = "SELECT 1 FROM invoices WHERE made_at <"


def test_every_schedule_ends_the_same_with_the_short_cut_and_without(
    sagalab, celery, sqlite, services
):
    @celery.task(shared=False, autoretry_for=(OSError,), retry_backoff=60)
    def charge():
        services.gateway.charge(uuid.uuid4().hex)
        sqlite.run("UPDATE invoices SET status = 'paid'")

    @celery.task(name="sweep", shared=False)
    def sweep():
        looks.append(time.time() if reads_the_clock else None)
        if sqlite.one("SELECT 1 FROM invoices WHERE status = 'open'"):
            charge.delay()

    def bill():
        sqlite.run("INSERT INTO invoices (id, status) VALUES (1, 'open')")
        charge.delay()

    def given():
        services.reset()
        services.began = time.time()

    def then():
        took = time.time() - services.began
        endings.append((took, sqlite.one("SELECT status FROM invoices"), services.gateway.charges))

    celery.conf.beat_schedule = {"sweep": {"task": "sweep", "schedule": 60}}
    searches = []
    for reads_the_clock in (False, True):  # noqa: B007
        looks, endings = [], []
        sagalab.explore(celery, [bill], then, given)
        searches.append((endings, len(looks)))

    (short, few_looks), (long, many_looks) = searches
    assert short == long
    assert {len(charges) for _, _, charges in short} >= {0, 1, 2}
    assert few_looks < many_looks / 2


@pytest.mark.parametrize(
    "sign", ["time", "datetime", "monotonic", "celery", "sqlite", "postgres", "redis"]
)
def test_a_job_whose_work_comes_later_is_never_skipped(sagalab, celery, request, sign):
    db = request.getfixturevalue("postgres" if sign == "postgres" else "sqlite")
    store, began, hour = fakeredis.FakeRedis(), {}, timedelta(hours=1)
    is_due = {
        "time": lambda: time.time() > began["time"] + 3600,
        "datetime": lambda: datetime.now().timestamp() > began["time"] + 3600,  # noqa: DTZ005
        "monotonic": lambda: time.monotonic() > began["monotonic"] + 3600,
        "celery": lambda: (celery.now() - hour).timestamp() > began["time"],
        "sqlite": lambda: db.one(f"{OLDER_THAN} datetime('now', '-1 hour')"),
        "postgres": lambda: db.one(f"{OLDER_THAN} localtimestamp - interval '1 hour'"),
        "redis": lambda: not store.exists("waiting"),
    }[sign]

    def bill():
        began.update(time=time.time(), monotonic=time.monotonic())
        store.set("waiting", 1, ex=3600)
        db.run("INSERT INTO invoices (id, status) VALUES (1, 'open')")

    def expire():
        if is_due():
            db.run("DELETE FROM invoices")

    def then():
        assert not db.one("SELECT 1 FROM invoices")

    sagalab.explore(celery, [bill], then, faults=0, periodic={expire: 60})


@pytest.mark.parametrize("draw", [random.random, uuid.uuid4], ids=["random", "uuid"])
def test_a_job_that_goes_by_chance_gets_more_than_one_throw(sagalab, celery, sqlite, draw):
    thrown = set()
    when = [lambda: sqlite.run("DELETE FROM accounts")]

    sagalab.explore(celery, when, lambda: None, faults=0, periodic={lambda: thrown.add(draw()): 60})

    assert len(thrown) > 5
