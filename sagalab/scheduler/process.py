"""The world's answers to one process. Every fault that hits a running process happens here."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

from sagalab.celery.broker import Message
from sagalab.databases.memory.stores import Store
from sagalab.faults import Fault, Point, Stall
from sagalab.runtime.errors import Raised
from sagalab.runtime.execution import Died, Unrepeatable, Work, outside
from sagalab.scheduler.state import SharedState


class Process:
    """Answers every question but those about SQL, which `sql_process.py` adds."""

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

    def backlog(self, queue: str) -> int | None:
        return None if self.scheduler.is_down("broker") else self.scheduler.backlog(queue)

    def call(self, point: Point) -> Fault | None:
        fault = self.before(point)
        self.changed()
        if fault in (Fault.LAND_LATE, Fault.LAND_LAST):
            self.mishap(f"timed out {point.doing}; the request is still on its way", point.resource)
        elif fault is Fault.FORGET_KEY:
            self.mishap(f"the {point.resource} has forgotten the idempotency key", point.resource)
        return fault

    def returned(self, point: Point, fault: Fault | None) -> None:
        self.after(point)

    def land(self, call: Work, fault: Fault) -> None:
        self.scheduler.land(call._replace(subject=self.work.subject), last=fault is Fault.LAND_LAST)

    def call_back(self, sender: str, request: Work, after_s: float = 0) -> None:
        self.scheduler.call_back(sender, request, after_s)

    # Time and chance

    def clock(self) -> float:
        """Asked by a process that handles the time of day, so it is remembered for no other."""
        return self.now

    def sleep(self, seconds: float) -> None:
        self.slept += seconds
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
        return outside(partial(self.scheduler.strands.wait, ready))

    def end(self) -> None:
        """A database rolls back the transactions of a client that has gone."""
        while self.held:
            self.held.popitem()[1]()

    def locked_stores(self) -> set[Store]:
        return set()

    # Faults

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
        for rule in self.scheduler.rules:
            if rule.when == when and rule.armed and rule.fits(point):
                rule.fired += 1
                yield rule.fault

    def _suffer(self, when: str, point: Point, faults: Iterator[Fault | Stall]) -> Fault | None:
        for fault in faults:
            if isinstance(fault, Stall):
                self.mishap(f"{self.role} stalled {when} {point.doing}", point.resource)
                outside(partial(self._stall, fault))
                self.note(f"the stalled {self.role} carries on")
            elif fault is Fault.CRASH:
                self.mishap(f"{self.role} crashed {when} {point.doing}", point.resource)
                raise Died
            elif fault is Fault.OUTAGE:
                self.scheduler.start_outage(point.resource)
            else:
                return fault
        return None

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
