"""Plays one interleaving of two processes, in the lab or on PostgreSQL.

The first stops before its statement or commit number `at`. The second then runs until it ends or
has to wait for a lock, and both go on.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import NamedTuple

from celery import Celery
from sqlalchemy import Column, ForeignKey, Integer, MetaData, Table, create_engine, event
from sqlalchemy.exc import DBAPIError, IntegrityError

from sagalab.faults import Effect, Point
from sagalab.runtime.execution import ask
from sagalab.scheduler.in_memory_app import InMemoryApp
from sagalab.scheduler.simulation import Simulation
from sagalab.search.explorer import Search, explore
from sagalab.search.schedules import Scenario
from workshop.servers import wait_until

PAUSE = Effect("PAUSE")
CAUSES = ("deadlock", "aborted", "could not obtain lock", "could not serialize")

tables = MetaData()
stock = Table("stock", tables, Column("id", Integer, primary_key=True), Column("units", Integer))
keys = Table("keys", tables, Column("key", Integer, unique=True), Column("who", Integer))
holds = Table("holds", tables, Column("item", ForeignKey("stock.id")), Column("who", Integer))


class Outcome(NamedTuple):
    results: tuple
    stock: tuple
    keys: tuple
    holds: tuple


def fill(engine):
    with engine.begin() as connection:
        for table in reversed(tables.sorted_tables):
            connection.execute(table.delete())
        connection.execute(stock.insert(), [{"id": 1, "units": 1}, {"id": 2, "units": 1}])


def outcome(engine, results):
    with engine.connect() as connection:
        found = (connection.execute(each.select()) for each in (stock, keys, holds))
        return Outcome(tuple(results), *(tuple(sorted(map(tuple, rows))) for rows in found))


def process(engine, work, who, at=None, pause=None):
    """One transaction. Its result is what `work` returns, or the cause of its error."""
    steps = count()
    try:
        with engine.connect() as connection:
            connection.execution_options(**getattr(work, "options", {}))
            for name in ("before_cursor_execute", "commit"):
                event.listen(connection, name, lambda *_: next(steps) == at and pause())
            with connection.begin():
                return work(connection, who)
    except IntegrityError:
        return "refused"
    except DBAPIError as error:
        return next(cause for cause in CAUSES if cause in str(error))


class InTheLab:
    def __init__(self):
        self.engine = create_engine("sqlite:///never-opened.sqlite")
        self.harness = InMemoryApp(Celery(set_as_current=False, fixups=[]), span_s=60)
        self.harness.add_database("shop", self.engine)
        self.harness.prepare(lambda: (tables.create_all(self.engine), fill(self.engine)))

    def play(self, first, second, at):
        """The outcome, and whether the second had to wait. None if the first has no such step."""
        results, waited = [None, None], []
        pause = partial(ask, "before", Point("", "", "its next step", frozenset([PAUSE])))
        with Simulation(self.harness) as lab:

            def meanwhile():
                results[1] = lab.request("second", partial(process, self.engine, second, 2))

            def stop():
                pause()
                waited.append(bool(lab.scheduler.strands.waiting))

            lab.race(before=PAUSE, meanwhile=meanwhile)
            results[0] = lab.request("first", partial(process, self.engine, first, 1, at, stop))
            return (outcome(self.engine, results), waited[0]) if waited else None

    def explore(self, first, second):
        """Every outcome that the explorer finds with one race."""
        results, found = [], set()

        def play(lab):
            works = (partial(process, self.engine, *each) for each in [(first, 1), (second, 2)])
            results[:] = lab.together(*(partial(lab.request, "web", each) for each in works))

        def audit(lab):
            found.add(outcome(self.engine, results))
            return ()

        search = Search(lambda: Simulation(self.harness), audit, only=["next-request"])
        explore(search, [Scenario("race", play)])
        return found


class OnPostgres:
    def __init__(self, url):
        """The one that closes a circle looks for the deadlock first, and so is the one to fail."""
        url = url.replace("://", "+psycopg://")
        self.engine, self.patient = (
            create_engine(url, connect_args={"options": f"-c deadlock_timeout={wait}"})
            for wait in ("20ms", "1h")
        )
        tables.create_all(self.engine)

    def play(self, first, second, at):
        fill(self.engine)
        started, waited = [], []
        with ThreadPoolExecutor(1) as thread:

            def stop():
                started.append(thread.submit(process, self.patient, second, 2))
                wait_until(lambda: started[0].done() or self._somebody_waits(), "the second")
                waited.append(not started[0].done())

            result = process(self.engine, first, 1, at, stop)
        return (outcome(self.engine, [result, started[0].result()]), waited[0]) if waited else None

    def _somebody_waits(self):
        with self.engine.connect() as connection:
            return connection.exec_driver_sql("SELECT 1 FROM pg_locks WHERE NOT granted").all()

    @contextmanager
    def closing(self):
        yield self
        self.engine.dispose()
        self.patient.dispose()


def every_interleaving(database, first, second):
    return list(iter(partial(next, (database.play(first, second, at) for at in count())), None))
