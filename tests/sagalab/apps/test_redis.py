"""Redis and its locks. The real server here is one that the test starts."""

import asyncio
import os
import time

import fakeredis
import pytest
import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

from sagalab import LabError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def redis_url():
    if url := os.environ.get("SAGALAB_TEST_REDIS"):
        yield url
        return
    from tests.real.conftest import installed
    from workshop.servers import Redis

    with installed(Redis) as server:
        yield server.url


@pytest.fixture
def real(redis_url):
    with redis.Redis.from_url(redis_url, decode_responses=True) as client:
        client.flushall()
        yield client


@pytest.fixture
def fake():
    return fakeredis.FakeRedis(decode_responses=True)


@pytest.fixture(params=["fake", "real"])
def store(request):
    return request.getfixturevalue(request.param)


def test_a_dead_workers_lock_blocks_the_retry_unless_it_expires(store, celery, mended, check):
    @celery.task(bind=True, shared=False, max_retries=3)
    def export(task):
        if not store.set("lock", 1, nx=True, ex=300 if mended else None):
            raise task.retry(countdown=200)
        try:
            store.set("exported", 1)
        finally:
            store.delete("lock")

    def then(results):
        assert store.get("exported") or isinstance(results[0], Exception), "never exported"

    check("never exported(.|\n)*a lock that expires", when=[export.delay], then=then, only="crash")

    assert store.keys() == []


def test_a_check_and_then_a_set_lets_two_copies_in(fake, celery, services, mended, check):
    def claim():
        return fake.setnx("done", 1) if mended else not fake.exists("done") and fake.set("done", 1)

    @celery.task(shared=False)
    def charge():
        if claim():
            services.gateway.charge(7)

    def then():
        assert len(services.gateway.charges) < 2, "charged twice"

    check("overlap@charge.call.2", given=services.reset, when=[charge.delay], then=then)


def test_a_lock_that_is_waited_for_must_outlast_the_work(store, celery, sqlite, mended, check):
    @celery.task(shared=False)
    def credit():
        with store.lock("account", timeout=3600 if mended else 10):
            balance = sqlite.one("SELECT balance FROM accounts")
            time.sleep(30)
            sqlite.run("UPDATE accounts SET balance = :new", new=balance + 10)

    def then():
        assert sqlite.one("SELECT balance FROM accounts") == 120, "lost"

    accept = [] if mended else ["raises:credit"]  # it finds the lock gone when it comes to free it
    check("lost", when=[credit.delay] * 2, then=then, only="overtake", accept=accept)


def test_a_stall_outlasts_any_expiry(sagalab, celery, fake, sqlite):
    @celery.task(shared=False)
    def credit():
        with fake.lock("account", timeout=60, sleep=5):
            balance = sqlite.one("SELECT balance FROM accounts")
            sqlite.run("UPDATE accounts SET balance = :new", new=balance + 10)

    def then():
        assert sqlite.one("SELECT balance FROM accounts") == 120, "lost"

    with pytest.raises(AssertionError, match=r"keeps calling redis\.set"):
        sagalab.explore(celery, [credit.delay] * 2, then, only="stall")


def test_the_clients_own_retry_counts_twice_after_a_lost_reply(redis_url, real, mended, check):
    retry = Retry(NoBackoff(), 0 if mended else 3)
    client = redis.Redis.from_url(redis_url, retry=retry, retry_on_error=[redis.TimeoutError])

    def then():
        assert int(real.get("visits") or 0) < 2

    check("lose-reply@", when=[lambda: client.incr("visits")], then=then)


def test_a_pipeline_needs_watch(fake, mended, check):
    def add(pipeline):
        value = int((pipeline if mended else fake).get("n") or 0)
        pipeline.multi()
        pipeline.set("n", value + 1)

    def then():
        assert fake.get("n") == "2", "lost"

    when = [lambda: fake.transaction(add, "n" if mended else "another")] * 2
    check("lost", when=when, then=then, only="next-request")


def test_the_async_client_races_too(redis_url, real, mended, check):
    async def add():
        async with redis.asyncio.Redis.from_url(redis_url) as client:
            if mended:
                await client.incr("n")
            else:
                await client.set("n", int(await client.get("n") or 0) + 1)

    def then():
        assert real.get("n") == "2", "lost"

    check("lost", when=[lambda: asyncio.run(add())] * 2, then=then, only="next-request")


def test_a_real_server_is_read_once_and_never_written(sagalab, celery, real):
    def contents():
        kinds = real.get("s"), real.lrange("l", 0, -1), real.smembers("e"), real.hgetall("h")
        return (*kinds, real.zrange("z", 0, -1, withscores=True))

    def request():
        seen.append((contents(), 50 < real.ttl("s") <= 100))
        time.sleep(101)
        seen.append(real.get("s"))
        real.flushall()

    real.set("s", "é", ex=100), real.rpush("l", 1, 2), real.sadd("e", 1), real.hset("h", "a", 1)
    real.zadd("z", {"a": 1.5})
    before, changes, seen = contents(), real.info()["rdb_changes_since_last_save"], []

    sagalab.explore(celery, [request], lambda: None, faults=0)

    assert seen == [(before, True), None] * 2
    assert (contents(), real.info()["rdb_changes_since_last_save"]) == (before, changes)


@pytest.mark.parametrize("why", ["far", "full"])
def test_a_redis_that_is_not_plainly_a_tests_is_refused(sagalab, celery, real, monkeypatch, why):
    if why == "far":  # the test's own server counts as another machine's
        monkeypatch.setattr("sagalab.services.redis_copies.is_local", lambda host: False)
    else:
        real.mset(dict.fromkeys(range(10_001), 1))
    size = real.dbsize()

    with pytest.raises(LabError, match=r"Redis at 127.0.0.1:\d+, database 0, is not plainly"):
        sagalab.explore(celery, [lambda: real.set("a", 1)], lambda: None, real.flushall)

    assert real.dbsize() == size


def test_looking_ahead_for_beat_neither_expires_a_key_nor_keeps_a_lock(sagalab, celery, fake):
    @celery.task(name="sweep", shared=False)
    def sweep():
        with fake.lock("sweep", timeout=5):
            if not fake.exists("hold") and not fake.exists("swept"):
                fake.set("swept", round(time.time() - float(fake.get("began"))))

    def hold():
        fake.set("began", time.time())
        fake.set("hold", 1, ex=1000)

    celery.conf.beat_schedule = {"sweep": {"task": "sweep", "schedule": 60}}
    seen = []
    report = sagalab.explore(celery, [hold], lambda: seen.append(fake.get("swept")), faults=0)

    assert (seen[-1], report.notes) == ("1020", [])


def test_a_wait_for_a_lock_or_a_list_times_out_by_the_labs_clock(sagalab, celery, fake):
    def request():
        began = time.time()
        got = fake.lock("taken", sleep=1).acquire(blocking_timeout=20), fake.blpop("empty", 30)
        return got, round(time.time() - began, -1)

    fake.set("taken", 1)
    seen = []
    sagalab.explore(celery, [request], lambda results: seen.extend(results), faults=0)

    assert seen[-1] == ((False, None), 50)
