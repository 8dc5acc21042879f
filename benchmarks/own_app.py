"""The plugin on a three-task app, with every one-fault schedule: `python -m benchmarks.own_app`"""

import time
from tempfile import TemporaryDirectory
from typing import Any

from celery import Celery, chain
from sqlalchemy import create_engine, select, update
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

from sagalab import Lab
from workshop.servers import Postgres

TARGETS_S = {"SQLite": 10, "PostgreSQL": 60}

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


def measure(name: str, url: str) -> None:
    engine, lab = create_engine(url), Lab("benchmark")
    sessions.configure(bind=engine)
    Base.metadata.create_all(engine)

    def given() -> None:
        services.update({each.name: lab.remote(set(), name=each.name) for each in STEPS})

    started = time.perf_counter()
    report = lab.explore(app, [bill], then, given)
    taken = time.perf_counter() - started
    engine.dispose()
    verdict = "met" if taken <= TARGETS_S[name] else "MISSED"
    print(f"{name}: {taken:.1f} s. {TARGETS_S[name]} s: {verdict}. {report}")


if __name__ == "__main__":
    with TemporaryDirectory(prefix="sagashop-") as folder:
        measure("SQLite", f"sqlite:///{folder}/invoices.db")
    with Postgres() as server:
        measure("PostgreSQL", server.url().replace("://", "+psycopg://"))
