"""The plugin on a three-task app, with every one-fault schedule: `python -m benchmarks.own_app`"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any

from celery import Celery, chain
from sqlalchemy import Engine, create_engine, delete, select, update
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

from benchmarks.figures import Figures, Sizes, ratio
from sagalab import Lab
from workshop.servers import Postgres

PLAIN_RUNS = 100

app: Any = Celery("invoicing", broker="memory://", set_as_current=False)
app.conf.update(task_acks_late=True, task_reject_on_worker_lost=True)
sessions = sessionmaker()
services: dict[str, Any] = {}


class Base(DeclarativeBase):
    pass


class Invoice(Base):
    __tablename__ = "invoices"
    id: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str] = mapped_column(default="draft")


def step(name: str, old: str, new: str) -> Any:
    def advance(invoice: int) -> None:
        with sessions.begin() as session:
            if session.get_one(Invoice, invoice).status == old:
                services[name].add(invoice)
                unchanged = update(Invoice).filter_by(id=invoice, status=old)
                session.execute(unchanged.values(status=new))

    return app.task(advance, name=name, autoretry_for=(Exception,), retry_backoff=10)


STEPS = step("issue", "draft", "open"), step("charge", "open", "paid"), step("mail", "paid", "sent")


def send(invoice: int) -> None:
    chain(*(each.si(invoice) for each in STEPS)).delay()


def bill() -> None:
    with sessions.begin() as session:
        session.add(Invoice(id=1))
    send(1)


def sweep() -> None:
    with sessions() as session:
        for invoice in session.scalars(select(Invoice.id).where(Invoice.status != "sent")):
            send(invoice)


app.add_periodic_task(60, app.task(sweep, name="sweep").s())


def then() -> None:
    with sessions() as session:
        invoices = session.scalars(select(Invoice)).all()
        assert all(each.status == "sent" for each in invoices)
        assert set(services["charge"]) == {each.id for each in invoices}


def measure(postgres: Postgres, sizes: Sizes) -> Figures:
    on_sqlite, on_postgres, plain_s, unsynced_s = [], [], [], []
    for _ in range(sizes.rounds):
        with TemporaryDirectory(prefix="sagashop-") as folder:
            url = f"sqlite:///{folder}/invoices.db"
            on_sqlite.append(_search(url))
            plain_s.append(_plain_run_s(url, synchronous="FULL"))
            unsynced_s.append(_plain_run_s(url, synchronous="OFF"))
        on_postgres.append(_search(postgres.url().replace("://", "+psycopg://")))
    schedule_s = [each["cpu_s"] / each["schedules"] for each in on_sqlite]
    searches = {
        name: {key: median(each[key] for each in rounds) for key in rounds[0]}
        for name, rounds in (("SQLite", on_sqlite), ("PostgreSQL", on_postgres))
    }
    return {
        **ratio("own_app_schedule_vs_plain", schedule_s, plain_s),
        **ratio("own_app_schedule_vs_unsynced", schedule_s, unsynced_s),
        "own_app_searches": searches,
    }


@contextmanager
def _database(url: str) -> Iterator[Engine]:
    engine = create_engine(url)
    sessions.configure(bind=engine)
    Base.metadata.create_all(engine)
    try:
        yield engine
    finally:
        Base.metadata.drop_all(engine)
        engine.dispose()


def _search(url: str) -> dict[str, float]:
    """The processor time is this process's, without the database server's."""
    lab = Lab("benchmark")

    def given() -> None:
        services.update({each.name: lab.remote(set(), name=each.name) for each in STEPS})

    with _database(url):
        started, worked = time.perf_counter(), time.process_time()
        report = lab.explore(app, [bill], then, given)
        seconds, cpu_s = time.perf_counter() - started, time.process_time() - worked
    return {"schedules": report.schedules, "seconds": seconds, "cpu_s": cpu_s}


def _plain_run_s(url: str, synchronous: str) -> float:
    """Processor time for the request, its tasks and the check, in Celery's eager mode.

    By default SQLite waits for the disk at each commit (FULL). In the lab it does not (OFF).
    """
    times = []
    app.conf.task_always_eager = True
    with _database(url) as engine:
        with engine.connect() as only_connection:
            only_connection.exec_driver_sql(f"PRAGMA synchronous = {synchronous}")
        for _ in range(PLAIN_RUNS):
            started = time.process_time()
            services.update({each.name: set() for each in STEPS})
            bill()
            then()
            times.append(time.process_time() - started)
            with engine.begin() as connection:
                connection.execute(delete(Invoice))
    app.conf.task_always_eager = False
    return mean(times)


if __name__ == "__main__":
    with Postgres() as server:
        print(json.dumps(measure(server, Sizes(rounds=3)), indent=2))
