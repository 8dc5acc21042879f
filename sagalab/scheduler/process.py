"""The world's answers to one process. Every fault that hits a running process happens here."""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import partial

from celery.exceptions import SoftTimeLimitExceeded

from sagalab.celery.broker import Message
from sagalab.celery.delivery import Death, Delivery
from sagalab.databases.memory.stores import Store
from sagalab.faults import DEATHS, Fault, Point, Stall
from sagalab.runtime.children import Child
from sagalab.runtime.errors import Raised, where
from sagalab.runtime.execution import Died, Interrupt, Unrepeatable, Work, outside
from sagalab.scheduler.state import SharedState
from sagalab.story.history import duration

ASLEEP = Point("sleep", "", "sleeping", faults=(Fault.REDELIVER,))


class Process:
    """Answers every question but those about SQL, which `sql_process.py` adds."""

    delivery: Delivery | None = None  # in a worker, whether in a child or in the main process
    in_a_child = False
    child: Child | None = None  # only where processes have threads of their own
    more_faults: tuple[Fault, ...] = ()

    def __init__(self, scheduler: SharedState, work: Work, depth: int = 0) -> None:
        self.scheduler, self.work = scheduler, work
        self.depth = depth  # how many messages led to it without any time passing
        self.again: Callable[[], object] | None = None  # runs a second copy of this process
        self.by_beat = False
        self.slept = 0.0
        self.held: dict[Hashable, Callable[[], object]] = {}  # what has locks, and its rollback

    @property
    def now(self) -> float:
        return self.scheduler.now

    @property
    def role(self) -> str:
        return "web process" if self.work.actor.partition(" ")[0] == "web" else "worker"

    # The broker and remote services

    def publish(self, point: Point, message: Message) -> str | None:
        """An error, or None."""
        if (fault := self.before(point)) is Fault.FAIL:
            return "the broker is down"
        self.scheduler.publish(message, self.work.actor, self.depth + 1)
        if fault:
            self.mishap(f"{point.doing} worked, but the broker's reply was lost", point.resource)
        self.after(point)
        return "the broker did not answer" if fault else None

    def revoke(
        self, point: Point, ids: tuple[str, ...], terminate: bool, store: Callable[[], object]
    ) -> str | None:
        """An error, or None."""
        if (fault := self.before(point)) is Fault.FAIL:
            return "the broker is down"
        self.scheduler.revoked.update(dict.fromkeys(ids, terminate))
        outside(store)
        self.changed()
        self.note(f"revoked {'a task' if len(ids) == 1 else f'{len(ids)} tasks'}")
        self._die_if_terminated()
        return "the broker did not answer" if fault else None

    def acknowledge(self, requeue: bool) -> None:
        if self.delivery:
            self.delivery.acknowledged, self.delivery.requeued = True, requeue

    def backlog(self, queue: str) -> int | None:
        return None if self.scheduler.is_down("broker") else self.scheduler.backlog(queue)

    def call(self, point: Point) -> Fault | Interrupt | None:
        fault = self.before(point)
        if fault is Fault.SLOW:
            self.mishap(f"{point.doing} hangs, and has no effect", point.resource)
            return self._take_time(math.inf)
        self.changed()
        if fault in (Fault.LAND_LATE, Fault.LAND_LAST):
            self.mishap(f"timed out {point.doing}; the request is still on its way", point.resource)
        elif fault is Fault.FORGET_KEY:
            self.mishap(f"the {point.resource} has forgotten the idempotency key", point.resource)
        return fault

    def returned(self, point: Point, fault: Fault | None) -> Interrupt | None:
        if fault is Fault.SLOW_REPLY:
            self.mishap(f"{point.doing} took effect, but its reply hangs", point.resource)
            return self._take_time(math.inf)
        self.after(point)
        return None

    def land(self, call: Work, fault: Fault) -> None:
        self.scheduler.land(call._replace(subject=self.work.subject), last=fault is Fault.LAND_LAST)

    def call_back(self, sender: str, request: Work, after_s: float = 0) -> None:
        self.scheduler.call_back(sender, request, after_s)

    # Time and chance

    def clock(self) -> float:
        """Asked by a process that handles the time of day, so it is remembered for no other."""
        return self.now

    def sleep(self, seconds: float) -> Interrupt | None:
        return self._take_time(seconds)

    def _take_time(self, seconds: float) -> Interrupt | None:
        """The visibility timeout and the time limits count only this, and not a stall.

        A stall stops the whole worker, and so also the main process that enforces a limit.
        """
        if not (self.in_a_child and (delivery := self.delivery)):
            self._pause_until(self.slept + seconds)
            return None
        end = self.slept + seconds
        if delivery.visibility_timeout < min(end, delivery.next_limit):
            self._outlast_the_visibility_timeout(delivery, surely=end == math.inf)
        self._pause_until(min(end, delivery.next_limit))
        if end <= delivery.next_limit and end != math.inf:
            return None
        if delivery.soft_limit < delivery.hard_limit:
            self.mishap(f"the soft time limit of {duration(delivery.soft_limit)} strikes")
            delivery.soft_limit = math.inf
            return Interrupt(SoftTimeLimitExceeded)
        self.mishap(f"the hard time limit of {duration(delivery.hard_limit)} kills the task")
        delivery.death = Death.HARD_LIMIT
        raise Died

    def _outlast_the_visibility_timeout(self, delivery: Delivery, surely: bool) -> None:
        timeout, delivery.visibility_timeout = delivery.visibility_timeout, math.inf
        self._pause_until(timeout)
        if delivery.redeliver and (surely or self.before(ASLEEP)):
            self.mishap(f"the visibility timeout of {duration(timeout)} passes: a second copy runs")
            began = self.now
            outside(partial(self._stall, Stall(delivery.redeliver, row_locks=True)))
            self.slept += self.now - began

    def _pause_until(self, slept: float) -> None:
        seconds, self.slept = max(0, slept - self.slept), max(slept, self.slept)
        self.scheduler.pause(self, seconds)

    def draw(self) -> int:
        self.scheduler.draws += 1
        return self.scheduler.draws

    def fact(self, name: str) -> str | None:
        return self.scheduler.facts.get(name)

    def is_down(self, resource: str) -> bool:
        return self.scheduler.is_down(resource)

    def task_id(self) -> None:
        if self.scheduler.memory is not None:
            raise Unrepeatable("the code looks at Celery's ids")

    # The story

    def note(self, text: str, peer: str = "", subject: str = "", resource: str = "") -> None:
        subject = subject or self.work.subject
        self.scheduler.tell(self.work.actor, text, "event", peer, subject, resource)

    def mishap(self, text: str, resource: str = "") -> None:
        self.scheduler.tell(self.work.actor, text, "fault", "", self.work.subject, resource)

    def alert(self, text: str) -> None:
        self.scheduler.alerts.append(text)
        self.note(f"ALERT: {text}")

    def raised(self, error: Raised) -> None:
        if error not in self.scheduler.errors:
            self.scheduler.errors.append(error)

    def touch(self) -> None:
        """The process is about to change something that the lab does not keep."""

    def changed(self) -> None:
        self.scheduler.changes += 1

    # Locks

    def hold(self, token: Hashable, rollback: Callable[[], object]) -> None:
        """`token` may have locks from now on. If the process ends first, it is rolled back."""
        self.held[token] = rollback

    def let_go(self, token: Hashable) -> None:
        self.held.pop(token, None)
        self.wake()

    def wake(self) -> None:
        """Whoever waited for a lock that is now free runs first."""
        if self.scheduler.strands.waiting:
            outside(self.scheduler.strands.wake)

    def wait(self, ready: Callable[[], bool]) -> bool:
        """Let others run until `ready()`. False means that nobody else can."""
        if any(each.held for each in self.scheduler.idle_children):
            self.note("an idle child's open transaction is in the way, until that child is ended")
            self.scheduler.end_idle_children()
            if ready():
                return True
        return outside(partial(self.scheduler.strands.wait, ready))

    def end(self) -> None:
        """A database rolls back the transactions of a client that has gone."""
        if self.child:
            self.child.end()
        while self.held:
            self.held.popitem()[1]()

    def locked_stores(self) -> set[Store]:
        return set()

    # Faults

    def faults_at(self, point: Point) -> tuple[Fault, ...]:
        """A point's own, and those that only a task can suffer there."""
        faults = point.faults + self.more_faults
        if self.in_a_child and self.delivery:
            if Fault.CRASH in faults:
                faults += (Fault.KILL_WORKER,)
            if point.kind == "call" and self.delivery.next_limit < math.inf:
                has_a_reply = Fault.LOSE_REPLY in faults
                faults += (Fault.SLOW, Fault.SLOW_REPLY) if has_a_reply else (Fault.SLOW,)
        return faults

    def before(self, point: Point) -> Fault | None:
        """Suffer what is due at a point. The result is a fault that the caller must act out."""
        fault = self._suffer("before", point, self._faults_before(point))
        self.scheduler.attempts.append((point.effects, self.now))
        if self.scheduler.is_down(point.resource):
            self.mishap(f"{point.doing} failed: the {point.resource} is down", point.resource)
            return Fault.FAIL
        if fault is Fault.FAIL:
            self.mishap(f"{point.doing} failed", point.resource)
        return fault

    def after(self, point: Point) -> None:
        if self.scheduler.rules:
            self._suffer("after", point, self._by_rule("after", point))

    def _faults_before(self, point: Point) -> Iterator[Fault | Stall]:
        if self.scheduler.rules:
            yield from self._by_rule("before", point)
        while (
            point.kind and self.scheduler.chooser and (fault := self.scheduler.chooser(point, self))
        ):
            yield fault

    def _by_rule(self, when: str, point: Point) -> Iterator[Fault | Stall]:
        point = point._replace(faults=self.faults_at(point))
        for rule in self.scheduler.rules:
            if rule.when == when and rule.armed and rule.fits(point):
                rule.fired += 1
                rule.line = where() if self.scheduler.told else ""
                yield rule.fault

    def _suffer(self, when: str, point: Point, faults: Iterator[Fault | Stall]) -> Fault | None:
        for fault in faults:
            if isinstance(fault, Stall):
                self.mishap(f"{self.role} stalled {when} {point.doing}", point.resource)
                outside(partial(self._stall, fault))
                self._die_if_terminated()
                self.note(f"the stalled {self.role} carries on")
            elif fault in DEATHS:
                self._crash(fault, f"{when} {point.doing}", point.resource)
            elif fault is Fault.OUTAGE:
                self.scheduler.start_outage(point.resource)
            else:
                return fault
        return None

    def _crash(self, fault: Fault, moment: str, resource: str) -> None:
        """The children of a main process that crashes die with it."""
        whole = self.delivery and (fault is Fault.KILL_WORKER or not self.in_a_child)
        if self.delivery:
            self.delivery.death = Death.WHOLE_WORKER if whole else Death.CRASH
        self.mishap(
            f"{'the whole worker died' if whole else f'{self.role} crashed'} {moment}", resource
        )
        raise Died

    def _die_if_terminated(self) -> None:
        delivery = self.delivery
        if self.in_a_child and delivery and self.scheduler.revoked.get(delivery.task_id):
            self.mishap(f"{self.work.name} is terminated")
            delivery.death = Death.TERMINATED
            raise Died

    def _stall(self, stall: Stall) -> None:
        scheduler = self.scheduler
        if not stall.row_locks:
            earlier, scheduler.locks = scheduler.locks, scheduler.locks | self.locked_stores()
            try:
                stall.meanwhile()
            finally:
                scheduler.locks = earlier
        elif self.held or scheduler.app.threads:
            scheduler.strands.start(stall.meanwhile)
        else:  # nobody can have to wait for this process, so no thread is needed
            stall.meanwhile()
