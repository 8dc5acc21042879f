"""One contender, running: its own databases, front processes and, for a saga, workers and beat."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import Any, Self

import psutil
import psycopg

from benchmarks import front
from benchmarks.figures import Sizes
from benchmarks.load import Purchase, is_declined, purchases
from workshop.servers import Postgres, Redis

ROOT = Path(__file__).parent.parent
DATABASES = ("orders", "inventory", "payments", "sandbox")
WORKERS = {  # as in docker-compose.yml
    "orders": "--concurrency=2",
    "inventory": "--concurrency=2",
    "payments": "--concurrency=4",
}
COMPACT = {"orders,inventory,payments": "--concurrency=2 --beat-thread"}  # as in the docs
DEPLOYMENTS = {"saga": WORKERS, "compact": COMPACT}
STALLED_AFTER_S = 600
MB = 1024 * 1024

DONE = """
    SELECT count(*) FROM orders WHERE created_at >= to_timestamp(%s)
    AND (status = 'cancelled' OR mailed_at IS NOT NULL)
"""
FINISHED = """
    SELECT key, status, extract(epoch FROM finished_at)::float,
        extract(epoch FROM coalesce(mailed_at, finished_at))::float
    FROM orders WHERE created_at >= to_timestamp(%s)
"""


class Broken(Exception):
    """The shop did the wrong thing, so its figures mean nothing."""


@dataclass(frozen=True)
class Run:
    started_at: float
    waits_s: list[float]  # from each order's submission to its final state
    per_s: float  # over the whole run, to the last mail
    cpu_ms: float  # for each checkout, over every process, the servers included


class Shop(ExitStack):
    def __init__(self, postgres: Postgres, contender: str, sizes: Sizes, **settings: str) -> None:
        super().__init__()
        self.postgres, self.contender, self.settings = postgres, contender, settings
        self.sizes = sizes
        self.workers: list[psutil.Process] = []
        self.beat: list[psutil.Process] = []
        self.servers = [psutil.Process(postgres.process.pid)]

    def __enter__(self) -> Self:
        try:
            self._open()
        except BaseException:
            self.close()
            raise
        return self

    def _open(self) -> None:
        name = f"{self.contender}_{token_hex(4)}"
        self.urls = {each: self.postgres.create_database(f"{name}_{each}") for each in DATABASES}
        settings = {f"{each}_db_url": url for each, url in self.urls.items()} | self.settings
        settings |= {"ops_token": token_hex(16), "secret_key": token_hex(32)}
        settings["refuse_fallbacks"] = "false"  # payments and mail go to the sandbox
        if self.contender in ("plain", "dbos"):  # these store no keys, so the audit expects none
            settings["key_retention_days"] = "0.0001"
        if self.contender in DEPLOYMENTS:
            redis = self.enter_context(Redis())
            self.servers.append(psutil.Process(redis.process.pid))
            settings["broker_url"] = redis.url
        else:
            settings["broker_url"] = "memory://"  # required, and never used
        self.folder = self.postgres.folder / name
        self.folder.mkdir()
        self.environment = environment_with(settings)
        dbos_url = self.postgres.create_database(name) if self.contender == "dbos" else ""
        spawn = multiprocessing.get_context("spawn")
        self.fronts = [
            self.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(self.sizes.fronts)
        ]
        arguments = self.contender, self.environment, self.folder, dbos_url
        started = [each.submit(front.start, *arguments) for each in self.fronts]
        self.front_processes = [psutil.Process(each.result()) for each in started]
        self.callback(_end, self.front_processes)
        self.fronts[0].submit(front.open_shop).result()
        self.orders = self.enter_context(self.connect("orders"))

    def connect(self, database: str) -> psycopg.Connection[Any]:
        return psycopg.connect(self.urls[database], autocommit=True)

    @contextmanager
    def working(self, workers: dict[str, str] = WORKERS) -> Iterator[None]:
        """Run the workers and beat for as long as the block lasts."""
        with ExitStack() as running:
            for queue, options in workers.items():
                running.enter_context(self.worker(queue, options))
            if workers is not COMPACT:
                running.enter_context(self._process(self.beat, "celery -A app.worker beat"))
            yield

    def worker(
        self, queue: str, options: str, app: str = "app.worker"
    ) -> AbstractContextManager[None]:
        return self._process(self.workers, f"celery -A {app} worker --queues={queue} {options}")

    def forwarder(self) -> AbstractContextManager[None]:
        return self._process(self.servers, "app.forwarder")

    def warm_up(self) -> Self:
        if self.contender in DEPLOYMENTS:
            self.enter_context(self.working(DEPLOYMENTS[self.contender]))
        self.run(self.sizes.warm_up)
        return self

    @contextmanager
    def _process(self, group: list[psutil.Process], module_and_arguments: str) -> Iterator[None]:
        command = [sys.executable, "-m", *module_and_arguments.split()]
        with (self.folder / "celery.log").open("ab") as log:
            output: dict[str, Any] = {"stdout": log, "stderr": subprocess.STDOUT}
            process = psutil.Popen(command, cwd=self.folder, env=self.environment, **output)
        group.append(process)
        try:
            yield
        finally:
            group.remove(process)
            _end([process])
            process.wait()

    def rest(self) -> None:
        """Hold beat until the next run, so that its jobs take no time from another contender."""
        for process in self.beat or family(self.workers):
            process.suspend()

    def wake(self) -> None:
        for process in self.beat or family(self.workers):
            process.resume()

    def run(self, count: int, per_s: float | None = None) -> Run:
        """Place orders, all at once or at a steady rate, and wait until all are finished."""
        self.wake()
        load, cpu_s, started_at = purchases(count, per_s), self.cpu_s(), time.time()
        due = self.place(load, started_at)
        list(self.progress(count, started_at))
        cpu_s = self.cpu_s() - cpu_s
        self.rest()
        rows = self.finished(load, started_at)
        waits_s = [final_at - due[key] for key, _, final_at, _ in rows]
        seconds = max(done_at for *_, done_at in rows) - started_at
        return Run(started_at, waits_s, count / seconds, 1000 * cpu_s / count)

    def place(
        self, load: list[Purchase], start_at: float, may_refuse: bool = False
    ) -> dict[str, float]:
        shares = [
            each.submit(front.buy, load[number :: len(self.fronts)], start_at, may_refuse)
            for number, each in enumerate(self.fronts)
        ]
        return {key: due for share in shares for key, due in share.result().items()}

    def progress(self, count: int, since: float) -> Iterator[int]:
        """Yield how many orders are done, a few times a second, until all are."""
        best, best_at = 0, time.monotonic()
        while (done := self.orders.execute(DONE, [since]).fetchall()[0][0]) < count:
            if done > best:
                best, best_at = done, time.monotonic()
            elif time.monotonic() > best_at + STALLED_AFTER_S or self._lost_a_worker():
                log = "".join(path.read_text()[-2000:] for path in self.folder.glob("*.log"))
                raise Broken(f"{self.contender}: stalled at {done} of {count} orders\n{log}")
            yield done
            time.sleep(0.2 if count - done < 1000 else 1)

    def _lost_a_worker(self) -> bool:
        return any(each.status() == psutil.STATUS_ZOMBIE for each in self.workers + self.beat)

    def finished(self, load: list[Purchase], since: float) -> list[Any]:
        rows = self.orders.execute(FINISHED, [since]).fetchall()
        wanted = {
            (purchase.key, "cancelled" if is_declined(number) else "confirmed")
            for number, purchase in enumerate(load)
        }
        if wrong := wanted ^ {(key, status) for key, status, *_ in rows}:
            raise Broken(f"{self.contender}: orders did not end as they should: {wrong}")
        return rows

    def audit(self) -> int:
        """The number of orders that were checked."""
        return self.balanced(*self.fronts[0].submit(front.audit).result())

    def balanced(self, orders: int, findings: list[str]) -> int:
        if findings:
            raise Broken(f"{self.contender}: the books do not balance: {findings[0]}")
        return orders

    def processes(self) -> list[psutil.Process]:
        return family(self.front_processes + self.workers + self.beat)

    def cpu_s(self) -> float:
        """A child that has ended is counted in its parent's times."""
        total = 0.0
        for process in self.processes() + family(self.servers):
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total


def family(parents: list[psutil.Process]) -> list[psutil.Process]:
    return [each for parent in parents for each in (parent, *parent.children(recursive=True))]


def resident_mb(processes: list[psutil.Process]) -> list[float]:
    return [process.memory_info().rss / MB for process in processes]


def proportional_mb(processes: list[psutil.Process]) -> float:
    """A page that several processes share counts once, split among them. Linux only."""
    return sum(process.memory_full_info().pss for process in processes) / MB


def environment_with(settings: dict[str, str]) -> dict[str, str]:
    """None of the user's own settings, so that every run measures the defaults."""
    theirs = ("SAGASHOP_", "OTEL_", "CELERY_", "DBOS")
    kept = {key: value for key, value in os.environ.items() if not key.upper().startswith(theirs)}
    ours = {f"SAGASHOP_{key.upper()}": value for key, value in settings.items()}
    return kept | ours | {"PYTHONPATH": str(ROOT)}


def _end(parents: list[psutil.Process]) -> None:
    for process in family([each for each in parents if each.is_running()]):
        with suppress(psutil.NoSuchProcess):
            process.kill()
