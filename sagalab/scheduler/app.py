"""The parts of an app that the lab runs: its Celery app, its databases and its beat jobs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field

from celery import Celery

from sagalab.celery import private
from sagalab.celery.broker import numbered_task_ids
from sagalab.celery.ticks import Timetable
from sagalab.celery.worker import Worker
from sagalab.databases.base import Database
from sagalab.databases.memory.stores import Store, Version
from sagalab.runtime.execution import Answerer, ask, simulated
from sagalab.runtime.moments import EPOCH


@dataclass
class AppUnderTest:
    celery: Celery
    span_s: float  # long enough for every deadline to pass, and for what follows to finish
    outage_s: float = 90  # how long the explorer's outages last
    alerts: str = "sagashop.alerts"  # the logger that wakes a person
    stores: dict[Store, Version] = field(default_factory=dict)  # as each run finds them
    databases: dict[str, Store] = field(default_factory=dict)
    timetable: Timetable = field(default_factory=list)
    foresight_s: float = 6 * 3600  # a beat job that is idle this far ahead is idle until then
    servers: list[Database] = field(default_factory=list)  # real databases, which are no values
    epoch: float = EPOCH  # when the clock starts; the times in `stores` need the default
    threads: bool = False  # each process has its own thread, and so its own thread-locals
    around: list[Callable[[], AbstractContextManager[object]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.worker = Worker(self.celery)

    @contextmanager
    def running(self, onlooker: Answerer) -> Iterator[None]:
        logger, handler = logging.getLogger(self.alerts), _Alerts()
        with ExitStack() as stack:
            private.make_current(self.celery, stack)
            stack.enter_context(simulated(onlooker, self.epoch))
            stack.enter_context(numbered_task_ids())
            stack.callback(logger.removeHandler, handler)
            logger.addHandler(handler)
            yield

    @property
    def allows_shortcuts(self) -> bool:
        """They hold only if the stores and the queue are all that a process can leave behind.

        A result backend, for one, counts the finished parts of a chord where the lab cannot see.
        """
        return not (self.threads or self.servers or self.celery.conf.result_backend)


class _Alerts(logging.Handler):
    def handle(self, record: logging.LogRecord) -> bool:
        """Takes no lock, which a process that died here would never give back."""
        ask("alert", record.getMessage())
        return True
