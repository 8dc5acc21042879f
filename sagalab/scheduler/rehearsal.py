"""A process whose doings are only noted, to learn what it would do."""

from typing import Any

from sagalab.celery.broker import Message
from sagalab.databases.memory.locks import Lock
from sagalab.databases.memory.statements import Result
from sagalab.databases.memory.stores import Store
from sagalab.databases.memory.transactions import Transaction
from sagalab.faults import Effect, Fault, Point
from sagalab.runtime.execution import Died, Work
from sagalab.scheduler.process import Process
from sagalab.scheduler.sql_process import LOCKED, OK, SqlProcess
from sagalab.scheduler.state import SharedState


class Rehearsal(SqlProcess):
    def __init__(
        self, scheduler: SharedState, work: Work, at: float, stop_at_first: bool = False
    ) -> None:
        super().__init__(scheduler, work)
        self.stores = dict(scheduler.stores)
        self.at, self.stop_at_first = at, stop_at_first
        self.read: list[Store] = []
        self.effects: set[Effect] = set()

    @property
    def now(self) -> float:
        return self.at

    def begin(
        self, store: Store, writing: bool, reading: int | None, immediate: bool, alone: bool
    ) -> int | Result:
        self.read.append(store)
        return super().begin(store, writing, reading, immediate, alone)

    def before(self, point: Point) -> Fault | None:
        if self.scheduler.is_down(point.resource):
            return Fault.FAIL
        self.effects |= point.effects
        return None

    def commit(self, number: int) -> Result:
        done = self.transactions[number]
        if done.version is not done.base and not done.spoiled:
            self._acts()
            done.catch_up(self.stores[done.store])
            self.stores[done.store] = done.version
            if not done.store.outside:
                self.effects |= done.store.commit(done.base, done.version)[0].effects
        return OK

    def publish(self, point: Point, message: Message) -> None:
        self._acts()
        self.effects |= point.effects

    def call(self, point: Point) -> Fault | None:
        self._acts()
        self.effects |= point.effects
        return self.before(point)

    def alert(self, text: str) -> None:
        self._acts()

    def backlog(self, queue: str) -> int:
        return self.scheduler.backlog(queue)

    def draw(self) -> int:
        return -len(self.read)

    def _wait_for(self, other: Transaction, locks: set[Lock], doing: str) -> Result:
        self._acts()  # whatever it does once the lock is free, only a real run can tell
        return LOCKED

    def _acts(self) -> None:
        if self.stop_at_first:
            raise Died

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    rollback = returned = call_back = sleep = note = raised = after = wake = _hold = _ignore


class Probe(Process):
    """A rehearsal on the real databases, which dies where it would first change anything."""

    def __init__(self, scheduler: SharedState, work: Work, at: float) -> None:
        super().__init__(scheduler, work)
        self.at, self.draws = at, 0

    @property
    def now(self) -> float:
        return self.at

    def before(self, point: Point) -> Fault | None:
        if self.scheduler.is_down(point.resource):
            return Fault.FAIL
        if point.kind in ("commit", "publish", "call"):
            raise Died
        return None

    def draw(self) -> int:
        """The real runs get the same numbers, however many rehearsals there are."""
        self.draws += 1
        return hash((self.at, -self.draws))

    def _die(self, *_: object, **__: object) -> Any:
        raise Died

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    touch = wait = _die
    sleep = note = mishap = alert = raised = wake = _ignore
