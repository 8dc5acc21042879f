"""One delivery of a task under one fault, in the middle of a test that is being run again."""

import random
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from sagalab.runtime.errors import summary
from sagalab.runtime.execution import Died
from sagalab.runtime.watch import Actor, LabError, Watch, current_actor, replace
from sagalab.services import unseen
from sagalab.survey.trying import overlap
from sagalab.survey.trying.end_state import EndState
from sagalab.survey.watching import tasks
from sagalab.survey.watching.copy import Copy, Scene, Step, as_current, current_copy
from sagalab.survey.watching.deliveries import perform
from sagalab.survey.watching.listening import Listeners
from sagalab.survey.watching.memory import Memory
from sagalab.survey.watching.run import Delivery

LONGEST_WAIT = 300  # calls of `time.sleep`
SEEN = ("mock", "file", "file-lock")  # by the survey, though not by a search
NOT_REACHED = "its test did not reach it when it was run again"
ONE_LOCK = "SQLite's one lock kept the copies apart where PostgreSQL would not. Test on PostgreSQL"


class Schedule(NamedTuple):
    question: str  # repeat, interrupt or overlap
    point: int = 0  # after this many effects, the copy dies; or before this step, it stalls


class Trial:
    """Call it in place of the delivery. The test gets the answer of the last copy that had one."""

    def __init__(self, schedule: Schedule, listeners: Listeners, watch: Watch) -> None:
        self.schedule, self.listeners, self.watch = schedule, listeners, watch
        self.scene = Scene(ExitStack(), tells_reads=schedule.question == "overlap")
        self.copies: list[Copy] = []
        self.once: EndState | None = None  # after the first copy of a repeat
        self.end: EndState | None = None
        self.struck: Step | None = None  # where the fault happened
        self.problem = NOT_REACHED  # why there is no end
        self._answer: Any = None
        self._sleeps = 0

    def __call__(self, delivery: Delivery) -> Any:
        __tracebackhide__ = True
        self.delivery, self.problem, self.watch.error = delivery, "", None
        self.watch.unseen.clear()  # what the test's earlier tasks have met
        random.seed()  # each copy draws its own numbers, as on a worker
        try:
            with self.scene.stack as stack:
                unseen.intercept(self.watch, stack)
                for module in (sys.modules.get(type(delivery.task).__module__), time):
                    if getattr(module, "sleep", None) is time.sleep:  # `from time import sleep`
                        replace(stack, module, "sleep", self._sleep)
                for prepare in self.listeners.before_trial:
                    prepare(self.scene)
                getattr(self, f"_{self.schedule.question}")()
        except Exception as error:
            self.problem = str(error) if isinstance(error, LabError) else summary(error)
        self._take_stock()
        return self._answer

    def _repeat(self) -> None:
        memory = Memory(self.delivery.task)
        before = memory.now()
        self.deliver(self.copy())
        self.once, between = EndState.of(self.scene), memory.now()
        self.scene.tell("broker", f"{self.copies[0].name} is delivered again", "fault")
        self.deliver(self.copy())
        self.end = EndState.of(self.scene)
        if between[0] != before[0] or memory.now() != between:
            self.scene.doubts["it changes a global variable, which the lab does not compare"] = None

    def _interrupt(self) -> None:
        def crash(copy: Copy, step: Step) -> None:
            if len(copy.effects) >= self.schedule.point:
                self.struck = step
                copy.tell(f"worker crashed before {step.doing}", "fault")
                copy.die()

        self.deliver(self.copy(crash))
        self.scene.tell("broker", f"{self.copies[0].name} is delivered again", "fault")
        self.deliver(self.copy())
        self.end = EndState.of(self.scene)

    def _overlap(self) -> None:
        def stall(copy: Copy, step: Step) -> None:
            if len(copy.steps) == self.schedule.point and not self.struck:
                self.struck = step
                copy.tell(f"worker stalled before {step.doing}", "fault")
                workers.run(lambda: self.deliver(self.copy()))
                copy.tell("the stalled worker carries on")

        with overlap.Workers(self.scene, self.watch) as workers:
            workers.run_all(lambda: self.deliver(self.copy(stall)))
            self.end = EndState.of(self.scene)
        first, rival = self.copies[0], self.copies[-1]
        had_no_unique_key = rival.waited_at.startswith("INSERT") and rival.waited_at in rival.reach
        had_locked_no_row = rival.waited_at and first.idle == list(range(self.schedule.point))
        if self.struck and self.struck.kind == "write" and (had_no_unique_key or had_locked_no_row):
            rival.doubt(ONE_LOCK)

    def copy(self, fault: Callable[[Copy, Step], None] | None = None) -> Copy:
        task, is_rival = self.delivery.task, self.copies and self.schedule.question == "overlap"
        name = tasks.short(task.name) + " (2)" * bool(is_rival)
        copy = Copy(task, self.delivery.id, name, self.scene, fault)
        copy.host = copy
        self.copies.append(copy)
        return copy

    def deliver(self, copy: Copy) -> None:
        __tracebackhide__ = True
        token = current_actor.set(current_actor.get() or Actor())
        try:
            with suppress(Exception, Died):
                answer = perform(copy, self.delivery.call)
                if len(self.copies) == 1 or self._answer is None:
                    self._answer = answer
            if copy.ended:  # even if it has caught that
                copy.failed = "it died"
            elif copy.failed:
                copy.tell(f"raised {copy.failed}")
            elif not copy.effects:
                copy.tell("ended, and changed nothing")
            copy.fault = None
            if self.schedule.question != "overlap":
                with as_current(copy):
                    for tidy_up in self.listeners.after_copy:
                        tidy_up(copy)
        finally:
            current_actor.reset(token)

    def _sleep(self, seconds: float, real: Callable[[float], None] = time.sleep) -> None:
        """A copy that polls for a lock lets its holder go on."""
        if not (copy := current_copy()):
            return real(seconds)
        self._sleeps += 1
        if self._sleeps > LONGEST_WAIT:
            self.problem = "it waits for something, such as a lock that a dead copy holds"
            copy.die()
        if self.copies[1:] == [copy] and self.schedule.question == "overlap":
            overlap.wait_for_the_other(self.scene)
        return None

    def _take_stock(self) -> None:
        scene, watch = self.scene, self.watch
        for what, place in watch.unseen.items():
            if watch.names[what].partition(":")[0] not in SEEN:
                scene.doubts[f"the lab cannot see {what}" + f" (at {place})" * bool(place)] = None
        for table, error in scene.rows.unreadable.items():
            scene.doubts[f"the lab cannot read {table}: {error}"] = None
        if watch.void:
            self.problem = next(iter(scene.doubts))
        if self.schedule.question != "repeat" and not (self.struck or self.problem):
            self.problem = "it takes other steps each time that the test is run"
        self.problem = str(watch.error or self.problem)
