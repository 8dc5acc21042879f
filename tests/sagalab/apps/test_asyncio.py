"""Tasks that call `asyncio.run`."""

import asyncio
import time

import pytest
from sqlalchemy import event, text
from sqlalchemy.pool import NullPool

pytestmark = pytest.mark.slow
asynchronous = pytest.importorskip("sqlalchemy.ext.asyncio")
pytest.importorskip("aiosqlite")
pytest.importorskip("sqlalchemy", minversion="2")


@pytest.fixture(params=["sqlite+aiosqlite", "postgresql+asyncpg", "postgresql+psycopg", "memory"])
def run(request):
    """`run(work)` awaits `work(session)` in a transaction, on an engine that all tasks share."""
    if request.param == "memory":
        engine = asynchronous.create_async_engine("sqlite+aiosqlite://")
    else:
        pytest.importorskip(request.param.partition("+")[2])
        db = request.getfixturevalue("sqlite" if "sqlite" in request.param else "postgres")
        url = db.engine.url.set(drivername=request.param)
        engine = asynchronous.create_async_engine(url, poolclass=NullPool)

    async def in_a_session(work):
        async with asynchronous.AsyncSession(engine) as session, session.begin():
            return await work(session)

    async def fill(session):
        await session.execute(text("CREATE TABLE accounts (id INTEGER, balance INTEGER)"))
        await session.execute(text("INSERT INTO accounts VALUES (1, 100)"))

    def run(work):
        return asyncio.run(in_a_session(work))

    if request.param == "memory":
        run(fill)
    yield run
    asyncio.run(engine.dispose())


def balance(session):
    return session.scalar(text("SELECT balance FROM accounts WHERE id = 1"))


def test_an_async_credit_is_made_twice_unless_it_is_conditional(run, celery, mended, check):
    async def add(session):
        once = " AND balance = 100" * mended
        await session.execute(text(f"UPDATE accounts SET balance = balance + 9 WHERE id = 1{once}"))

    @celery.task(shared=False)
    def credit():
        run(add)

    def then():
        assert run(balance) <= 109, "credited twice"

    check("credited twice", when=[credit.delay], then=then)

    assert run(balance) == 100


def test_two_async_requests_lose_an_update(run, mended, check):
    async def add(session):
        old = "balance" if mended else await balance(session)
        await session.execute(text(f"UPDATE accounts SET balance = {old} + 10 WHERE id = 1"))

    def then(results):
        assert run(balance) >= 100 + 10 * results.count(None), "lost"

    line = add.__code__.co_firstlineno + 2
    check(rf"lost(.|\n)*test_asyncio\.py:{line}", when=[lambda: run(add)] * 2, then=then)


def test_an_engine_made_in_the_task_keeps_its_listeners_and_streams(sagalab, celery, sqlite):
    seen = set()

    async def work():
        engine = asynchronous.create_async_engine(
            sqlite.engine.url.set(drivername="sqlite+aiosqlite")
        )
        event.listen(engine.sync_engine, "connect", lambda raw, _: raw.create_function("f", 0, int))
        async with engine.execution_options(logging_token="a").begin() as connection:
            rows = await connection.stream(text("SELECT id + f() FROM accounts"))
            seen.update([each async for each in rows.scalars()])
            await connection.execute(text("DELETE FROM accounts"))
        await engine.dispose()

    assert sagalab.explore(celery, [lambda: asyncio.run(work())], lambda: None).complete
    assert seen == {1, 2}


def test_coroutines_of_one_task_race_with_each_other(sqlite, mended, check):
    engine = asynchronous.create_async_engine(sqlite.engine.url.set(drivername="sqlite+aiosqlite"))

    async def add():
        async with engine.begin() as connection:
            old = "balance" if mended else await balance(connection)
            await connection.execute(text(f"UPDATE accounts SET balance = {old} + 10"))

    async def both():
        await asyncio.gather(add(), add())

    def then(results):
        assert results != [None] or sqlite.one("SELECT balance FROM accounts") == 120

    check("No fault at all", when=[lambda: asyncio.run(both())], then=then)


def test_asyncio_sleeps_and_times_out_by_the_labs_clock(sagalab, celery, sqlite):
    async def slow():
        started = time.time()
        await asyncio.sleep(100)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.sleep(100), 30)
        await asyncio.to_thread(sqlite.run, "DELETE FROM accounts")
        return round(time.time() - started)

    seen = []
    report = sagalab.explore(celery, [lambda: asyncio.run(slow())], lambda got: seen.extend(got))

    assert report.complete
    assert seen[0] == 130
    assert any(isinstance(each, ConnectionResetError) for each in seen)  # it crashed in the thread
