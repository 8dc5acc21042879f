"""Somebody's own app, rewired for one search and then put back as it was."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

from sagalab.celery import rewiring, ticks
from sagalab.celery.results import Results
from sagalab.databases.real.found import Databases
from sagalab.plugin.plan import Plan
from sagalab.runtime.execution import Answerer
from sagalab.runtime.watch import (
    Actor,
    LabError,
    Watch,
    current_actor,
    current_watch,
    installed,
    replace,
)
from sagalab.scheduler.app import AppUnderTest
from sagalab.services import clock, everything


class RealDatabaseApp(AppUnderTest):
    """Everything that it changes is undone when `stack` closes."""

    def __init__(self, plan: Plan, stack: ExitStack) -> None:
        # The rows that the test has made already carry the real time.
        epoch = math.ceil(time.time())
        super().__init__(plan.celery, plan.horizon_s / 4, epoch=epoch, threads=True)
        self.plan, self.watch = plan, Watch()
        self.rehearsing = False
        current_watch.append(self.watch)
        stack.callback(current_watch.pop)
        self.worker = rewiring.AppWorker(plan.celery, self.watch)
        self.results = Results(plan.celery)
        rewiring.rewire(plan.celery, self.results, self.watch, stack)
        if "PersistentScheduler" not in (beat := str(plan.celery.conf.beat_scheduler)):
            self.watch.cannot_see(f"the entries that {beat} adds to `beat_schedule`", "beat")
        self.timetable = ticks.of_beat(plan.celery, epoch, self.watch.cannot_see)
        self.foresight_s = 0  # a job may have work only for a while, such as a reminder
        self.periodic = [
            (function, self._ticks_of(every)) for function, every in plan.periodic.items()
        ]
        firsts = (each.time_of(1) for _, each in [*self.timetable, *self.periodic])
        self.span_s = max([self.span_s, *(at for at in firsts if at <= plan.horizon_s)])
        self.found = Databases(self.watch, stack)
        self._put_services_back = everything.keep(self.watch, stack)
        self._find_databases(stack)
        _redirect_sleep(stack)
        self._exposure = stack.enter_context(ExitStack())
        self._flask: Any = None
        self.around.append(self._process)

    @contextmanager
    def running(self, onlooker: Answerer) -> Iterator[None]:
        """time-machine 2 crashes Python if it starts or stops while `monotonic` is replaced."""
        with super().running(onlooker), ExitStack() as stack:
            clock.follow(stack)
            yield

    def restore(self) -> None:
        """Go back to how things were when `explore` was called."""
        self.watch.void, self.watch.contacts = False, 0
        self.watch.effects, self.watch.fakes, self.watch.calls = [], {}, []
        self.watch.stalled_until = 0
        self.results.clear()
        self.found.restore()
        self._put_services_back()

    @contextmanager
    def exposed(self) -> Iterator[None]:
        """From the end of `given`, so that the lab stands in front of the mocks that it made."""
        self.found.before_processes()
        flask = sys.modules.get("flask")
        self._flask = flask and flask.has_app_context() and flask.current_app._get_current_object()
        with self._exposure:
            everything.intercept(self.watch, self._exposure)
            yield

    def cover(self) -> None:
        """Every process has ended, and `then` is next."""
        self._exposure.close()
        self.found.after_processes()

    @contextmanager
    def _process(self) -> Iterator[None]:
        actor = Actor(rehearsing=self.rehearsing)
        current_actor.set(actor)
        try:
            with actor.cleanup:
                if self._flask:  # a context of its own, and so a session of its own
                    actor.cleanup.enter_context(self._flask.app_context())
                yield
        finally:
            actor.running = False

    def _ticks_of(self, every: object) -> ticks.Ticks:
        if not (found := ticks.of_schedule(every, self.celery, self.epoch)):
            raise LabError(f"periodic= takes seconds, a timedelta or a crontab, not {every!r}.")
        return found

    def _find_databases(self, stack: ExitStack) -> None:
        if installed("sqlalchemy"):
            from sagalab.databases.real.with_sqlalchemy import Engines

            Engines(self.found, stack)
        if everything.uses_django():
            from sagalab.databases.real.with_django import Connections

            Connections(self.found, stack)


def _redirect_sleep(stack: ExitStack) -> None:
    """After `from time import sleep`, a module would go on really sleeping."""
    for module in list(sys.modules.values()):
        is_other = type(module) is ModuleType and module is not time
        if is_other and vars(module).get("sleep") is time.sleep:
            replace(stack, module, "sleep", lambda seconds: time.sleep(seconds))
