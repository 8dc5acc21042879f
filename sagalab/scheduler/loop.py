"""What keeps the world moving: it starts processes, delivers messages and lets time pass."""

import logging
import math
from collections.abc import Callable, Hashable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from sagalab.celery.broker import Message
from sagalab.celery.envelopes import Envelope as Envelope
from sagalab.faults import Fault, NeverSettles, Point, Stall
from sagalab.runtime import execution
from sagalab.runtime.execution import Died, Tree, Work
from sagalab.runtime.strands import on_a_new_thread
from sagalab.scheduler.app import AppUnderTest
from sagalab.scheduler.beat import Forecast, Job, lifetime_of, work_of
from sagalab.scheduler.deliveries import Deliveries
from sagalab.scheduler.process import Process
from sagalab.scheduler.rehearsal import Rehearsal
from sagalab.scheduler.sql_process import Onlooker, SqlProcess
from sagalab.scheduler.state import Chooser as Chooser
from sagalab.scheduler.state import SharedState

MAX_DELIVERIES = 5000  # in one wait
BUSY_SPANS = 3  # how many times every deadline may pass, after the last fault, before it is over
MAX_SPANS = 12
CALLBACK_RETRY_S = 60

REPLY = Point("finish", "", "it replied", faults=(Fault.CRASH,))

SILENCE: list[logging.Handler] = [logging.NullHandler()]


class Scheduler(SharedState):
    max_depth = 50  # messages that follow from one another with no time passing

    def __init__(self, app: AppUnderTest) -> None:
        super().__init__(app)
        self.jobs = [
            Job(partial(work_of, entry, self), ticks, app.foresight_s, lifetime_of(entry))
            for entry, ticks in app.timetable
        ]
        self.onlooker = Onlooker(self, Work("test", "test", lambda: None))
        self.messages = Deliveries(self, self.run_process, self._rule_for)
        self.reset()

    def reset(self, chooser: Chooser | None = None, told: bool = True) -> None:
        super().reset(chooser, told)
        self.until = 0.0
        self.deliveries = 0
        self.running: list[SqlProcess] = []  # more than one while some are stalled
        for job in self.jobs:
            job.last_tick = job.runs = job.futile_runs = 0

    # Processes

    def execute(
        self, work: Work, end: Point | None = None, again: Callable[[], object] | None = None
    ) -> Any:
        """Run one process, and return its result. Raises Died if it crashed."""
        process = SqlProcess(self, work)
        process.again = again
        return self.run_process(process, end)

    def run_process(self, process: SqlProcess, end: Point | None = None) -> Any:
        self.running.append(process)
        try:
            result = self._run_code(process.work, process)
            if end:
                process.before(end)
        except BaseException as error:
            process.end()
            self._go_on_without(process, go_on=isinstance(error, Died))
            raise
        # A child lives on with its locks, unless another process would wait for them for ever.
        if not process.child or (process.held and self.strands.waiting):
            process.end()
        self._go_on_without(process, go_on=True)
        return result

    def _run_code(self, work: Work, process: Process) -> Any:
        if process.child:
            return process.child.run(work, process)
        if self.app.around:
            work = work._replace(run=partial(self._surrounded, work.run))
        if self.app.threads:
            return on_a_new_thread(partial(execution.run, work, process))
        return execution.run(work, process, self._tree(work))

    def _surrounded(self, run: Callable[[], Any]) -> Any:
        with ExitStack() as stack:
            for context in self.app.around:
                stack.enter_context(context())
            return run()

    def _go_on_without(self, process: SqlProcess, go_on: bool) -> None:
        """No process is left waiting once the outermost one has ended."""
        self.running.remove(process)
        if self.strands.waiting:
            if go_on:
                process.wake()
            if not self.strands.running:
                execution.outside(self.strands.give_up if go_on else self.strands.abandon)

    def observe(self, key: str, look: Callable[[], Any]) -> Any:
        """Read the databases. The explorer does not look again at what it has seen."""
        work = Work("test", key, look, key)
        return execution.run(work, Onlooker(self, work), self._tree(work))

    def forget(self) -> None:
        """Drop what is known about particular rows. It only ever saves time."""
        for store in self.stores:
            store.forget()
        for job in self.jobs:
            job.known.clear()

    def state(self) -> Hashable:
        """All that decides what happens next, between two processes."""
        now = self.now
        return (
            (now, self.calm_at, self.until, self.draws),
            *self.stores.values(),
            tuple((max(each.due, now), each.content.key, each.redelivered) for each in self.queue),
            tuple(outage for outage in self.down.items() if outage[1] > now),
            tuple(job.ticks.time_of(job.last_tick) >= now for job in self.jobs),
            tuple(rule.fired for rule in self.rules),
        )

    def would_work(self, work: Work, at: float) -> Forecast:
        """Whether a job would do anything at that time, and which databases it looked at."""
        rehearsal = Rehearsal(self, work, at, stop_at_first=True)
        return Forecast(not self._rehearse(work, rehearsal), rehearsal.read)

    def _rehearse(self, work: Work, rehearsal: Rehearsal) -> bool:
        """False if it was stopped. It never happened, so it leaves nothing in the log."""
        handlers, logging.root.handlers = logging.root.handlers, SILENCE
        try:
            execution.run(work, rehearsal, self._tree(work))
        except Died:
            return False
        finally:
            logging.root.handlers = handlers
            execution.set_clock(self.now)
        return True

    def _tree(self, work: Work) -> Tree | None:
        return None if self.memory is None or not work.key else self.memory.setdefault(work.key, {})

    # Messages

    def next_due(self) -> Envelope | None:
        for envelope in self.queue:
            content = envelope.content
            if envelope.due <= self.now and (isinstance(content, Work) or self._up(content.queue)):
                return envelope
        return None

    def run(self) -> None:
        while envelope := self.next_due():
            self.queue.remove(envelope)
            if isinstance(envelope.content, Message):
                self._deliver(envelope, envelope.content)
            elif not envelope.callback:
                self.tell(envelope.sender, "the request that timed out arrives after all", "fault")
                self.execute(envelope.content)
            elif not self.messages.goes_astray(envelope, envelope.content):
                self._serve_callback(envelope, envelope.content)

    def _serve_callback(self, envelope: Envelope, request: Work) -> None:
        """Its sender tries again for a while, unless the request's result is true."""
        self.tell(envelope.sender, request.name, "message", request.actor, request.subject)
        with suppress(Died):
            if self.execute(request, REPLY, again=partial(self._serve_callback, envelope, request)):
                return
        if (due := self.now + CALLBACK_RETRY_S) < envelope.expires:
            self.queue.append(envelope._replace(due=due))

    def _deliver(self, envelope: Envelope, message: Message) -> None:
        self.deliveries += 1
        if envelope.depth > self.max_depth or self.deliveries > MAX_DELIVERIES:
            raise NeverSettles(f"The code never settles: {message.name} runs again and again.")
        self.messages.deliver(envelope, message)

    def _rule_for(self, work: Work) -> Fault | Stall | None:
        if rules := [rule for rule in self.rules if rule.when == "at" and rule.armed]:
            rehearsal = Rehearsal(self, work, self.now)
            self._rehearse(work, rehearsal)
            for rule in rules:
                if rule.effect in rehearsal.effects:
                    rule.fired += 1
                    return rule.fault
        return None

    def conditions(self) -> Hashable:
        """All that a job's doings depend on, but for the time and the databases."""
        down = tuple(name for name in self.down if self.is_down(name)) if self.down else ()
        locks = self.locks, frozenset(lock for each in self.holders for lock in each.locks())
        return down, locks, sum(each.due <= self.now for each in self.queue)

    def _up(self, queue: str) -> bool:
        return not (self.down and (self.is_down("broker") or self.is_down(f"{queue} workers")))

    # Time

    def wait(self, seconds: float) -> None:
        self._start_counting_afresh()
        self._advance(self.now + seconds)

    def skip(self, seconds: float, queue: str | None = None) -> None:
        """Everything stands still for a while. Then beat's jobs, or one queue's, run first."""
        self.move_to(self.now + seconds)
        for job in self.jobs:
            if queue in (None, job.work.actor) and self._up(job.work.actor) and job.has_work(self):
                self.tick(job)
        self.run()

    def settle(self) -> bool:
        """Let time pass, past every deadline. False means that work is still going round."""
        span = self.app.span_s
        self._start_counting_afresh()
        self.calm_at = max(self.calm_at, self.now)
        for _ in range(MAX_SPANS):
            self.until = math.ceil(max(self.now, self.calm_at - span) / span + 1) * span
            self._advance(self.until)
            coming = any(each.due > self.now for each in self.queue) or any(
                self._up(job.work.actor) and job.next_time(self, self.now + span, thinned=False)
                for job in self.jobs
            )
            if not coming and self.now >= self.calm_at:
                return True
            if self.now >= self.calm_at + BUSY_SPANS * span:
                break
        return False

    def _start_counting_afresh(self) -> None:
        self.deliveries = 0
        for job in self.jobs:
            job.runs = 0

    def _advance(self, until: float) -> None:
        while True:
            self.run()
            events = (*(each.due for each in self.queue), *self.down.values())
            soonest, first = min([until, *(at for at in events if at > self.now)]), None
            for job in self.jobs:
                at = job.next_time(self, soonest) if self._up(job.work.actor) else None
                if at is not None and (first is None or at < soonest):
                    soonest, first = at, job
            if not first and self.now >= until:
                return
            # An outage that ends just now changes what a job would do, so look again.
            ends = soonest > self.now and soonest in self.down.values()
            self.move_to(soonest)
            if first and not ends:
                self.tick(first)

    def tick(self, job: Job) -> None:
        work = job.work
        self._count_tick(job)
        self.tell("beat", work.name, "message", work.actor)
        envelope = Envelope(self.now, work.message, "beat", expires=self.now + job.lifetime_s)
        self.messages.work_on(envelope, work, partial(self.tick, job))

    def _count_tick(self, job: Job) -> None:
        job.ran(self.now)
