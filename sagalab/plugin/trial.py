"""One run of a test's `given`, `when` and `then`."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from contextvars import copy_context
from functools import partial
from typing import Any

import pytest

from sagalab.celery.broker import numbered_task_ids
from sagalab.faults import Fault, Point, Stall
from sagalab.plugin.gaps import Endings
from sagalab.plugin.open_ended import CRON, OpenEndedScheduler
from sagalab.plugin.real_app import RealDatabaseApp
from sagalab.runtime import errors, execution
from sagalab.runtime.execution import Work
from sagalab.runtime.watch import LabError
from sagalab.scheduler.loop import Chooser
from sagalab.scheduler.simulation import Simulation

BROKEN = "broken"
OWN_CONTEXT = "flask."  # these context variables are not handed to a request, which has its own


class Crashed(ConnectionResetError):
    """What `then` is given for a function of `when` whose process died."""


class Trial(Simulation):
    scheduler: OpenEndedScheduler

    def __init__(self, app: RealDatabaseApp) -> None:
        self.app, self.plan, self.watch = app, app.plan, app.watch
        self._run = ExitStack()
        self.results: list[object] = []
        self.raised: dict[int, BaseException] = {}  # by the function's place in `when`
        self.failure: BaseException | None = None  # what `then` raised
        periodic = [
            (Work(CRON, _name_of(each, "job"), partial(self._start_by_cron, each)), ticks)
            for each, ticks in app.periodic
        ]
        super().__init__(app, OpenEndedScheduler(app, periodic))
        self.endings = Endings(self._exit)
        self._exit.callback(self._run.close)
        self._exit.callback(self.scheduler.end_idle_children)

    def reset(self, chooser: Chooser | None = None, told: bool = True) -> None:
        super().reset(chooser and partial(self._choose, chooser), told)
        self.places: list[str] = []  # the app's file and line at each fault
        self._last_places: dict[object, str] = {}  # by process
        self._run.close()
        self._run.enter_context(numbered_task_ids())
        self._run.enter_context(execution.seeded())

    def play(
        self, order: list[int], last_is_late: bool = False, newest_first: bool = False
    ) -> None:
        """With `last_is_late`, all that the others start has ended before the last one comes."""
        self.app.restore()
        self.results, self.raised, self.failure = [None] * len(order), {}, None
        self.endings.this_run.clear()
        self._must_have_run("given", self.plan.given())
        self._context = copy_context()
        self._run.enter_context(self.app.exposed())
        self.scheduler.newest_first = newest_first
        self.clients += [partial(self._request, number) for number in order]
        while self.clients:
            if last_is_late and len(self.clients) == 1:
                self.run() if "stall" in self.plan.without else self.settle()
            if self.clients:
                self.next_client()

    def judge(self) -> Iterator[tuple[str, str]]:
        self.scheduler.end_idle_children()
        self.app.cover()
        if self.watch.error or self.watch.void:
            return
        then = self.plan.then
        try:
            verdict = then(self.results) if _takes_a_parameter(then) else then()
        except (AssertionError, pytest.fail.Exception) as error:
            self.failure = error
            yield BROKEN, str(error) or "an assertion of `then` failed"
        except LabError:
            raise
        except Exception as error:  # such as a row that it takes for granted
            self.failure = error
            yield BROKEN, f"`then` raised {errors.summary(error)}"
        else:
            self._must_have_run("then", verdict)
            if verdict is False:
                self.watch.stop("`then` returned False, which fails nothing. Use `assert`.")

    def name_of(self, number: int) -> str:
        return _name_of(self.plan.when[number], "request")

    def _choose(self, chooser: Chooser, point: Point, process: Any) -> Fault | Stall | None:
        self.watch.points += 1
        if point.kind == "call":
            self.scheduler.let_a_moment_pass()
        place = self._place(point, process) if self.scheduler.told else ""
        if fault := chooser(point, process):
            self.scheduler.calm_at = max(self.scheduler.calm_at, self.now)
            self.places.append(place)
        return fault

    def _place(self, point: Point, process: Any) -> str:
        """A decorator commits when its function has returned, so the last statement says more."""
        here, last = errors.where(), self._last_places.get(process, "")
        elsewhere = here.rpartition(":")[0] != last.rpartition(":")[0]
        if last and elsewhere and point.kind in ("commit", "result", "finish"):
            return last
        self._last_places[process] = here
        return here

    def _request(self, number: int) -> None:
        name = self.name_of(number)
        actor = f"web {number + 1}" if len(self.plan.when) > 1 else "web"
        self.scheduler.tell(actor, f"{name} starts", "event")
        work = Work(actor, name, partial(self._call, number, actor))
        if not self._serve(work, once=True):
            self.results[number] = Crashed("the web process died before it answered")

    def _call(self, number: int, actor: str) -> bool:
        function = self.plan.when[number]
        self._enter_the_tests_context()
        try:
            self.results[number] = function()
        except (Exception, pytest.fail.Exception) as error:
            self.results[number] = self.raised[number] = error
            execution.ask("note", f"{self.name_of(number)} failed ({errors.summary(error)})")
            errors.keep(error)
        self._must_have_run("when", self.results[number])
        first = self.plan.when.index(function)
        name = _name_of(function, f"when-{first + 1}")
        self.endings.add(first, name, actor, self.raised.get(number))
        return True

    def _start_by_cron(self, function: Callable[[], object]) -> None:
        name, failure = _name_of(function, "job"), None
        self._enter_the_tests_context()
        try:
            self._must_have_run("periodic", function())
        except (Exception, SystemExit, pytest.fail.Exception) as error:
            if not (isinstance(error, SystemExit) and not error.code):
                failure = error
                execution.ask("note", f"{name} failed ({errors.summary(error)})")
                errors.keep(error)
        self.endings.add(function, name, name, failure)

    def _enter_the_tests_context(self) -> None:
        for variable, value in self._context.items():
            if not variable.name.startswith(OWN_CONTEXT):
                variable.set(value)

    def _must_have_run(self, what: str, result: Any) -> None:
        if inspect.iscoroutine(result) or (what == "then" and inspect.isgenerator(result)):
            result.close()
            self.watch.stop(
                f"A function of `{what}` returned a {type(result).__name__}, which nothing runs. "
                "Run it inside that function, such as with `asyncio.run`."
            )


def _name_of(function: Any, default: str) -> str:
    while isinstance(function, partial):
        function = function.func
    name = str(getattr(function, "__name__", ""))
    return name if name.isidentifier() else default


def _takes_a_parameter(function: Callable[..., object]) -> bool:
    """One with a default does not count, because `lambda order=order:` only binds a value."""
    return any(
        each.default is each.empty and each.kind is not each.VAR_KEYWORD
        for each in inspect.signature(function).parameters.values()
    )
