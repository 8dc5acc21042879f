"""What a test can do to any saga in the lab: name faults, and let time pass."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

from sagalab.databases.memory.stores import Row
from sagalab.faults import Effect, Fault, NeverSettles, Point, Rule, Stall
from sagalab.runtime.errors import Raised
from sagalab.runtime.execution import Died, Work
from sagalab.scheduler.app import AppUnderTest
from sagalab.scheduler.loop import REPLY, Chooser, Scheduler
from sagalab.scheduler.sql_process import SqlProcess
from sagalab.story.history import History

T = TypeVar("T")

REQUEST = Point("request", "", "", faults=(Fault.DUPLICATE,))


@dataclass
class Part:
    """Something that can be down."""

    scheduler: Scheduler
    name: str

    @contextmanager
    def down(self) -> Iterator[None]:
        scheduler, (goes, is_) = (
            self.scheduler,
            ("go", "are") if self.name[-1] == "s" else ("goes", "is"),
        )
        earlier, scheduler.down[self.name] = scheduler.down.get(self.name, 0), float("inf")
        scheduler.tell("lab", f"the {self.name} {goes} down", "fault")
        try:
            yield
        finally:
            scheduler.down[self.name] = earlier
            scheduler.tell("lab", f"the {self.name} {is_} back", "event")


class Broker(Part):
    def wipe(self) -> None:
        """The broker forgets every message that it holds."""
        self.scheduler.queue[:] = [
            each for each in self.scheduler.queue if isinstance(each.content, Work)
        ]
        self.scheduler.tell("broker", "the broker loses everything", "fault")


class Simulation:
    """Use it in a `with` block. The clock is frozen inside, so only one can run at a time."""

    def __init__(self, app: AppUnderTest, scheduler: Scheduler | None = None) -> None:
        self.under_test, self.scheduler = app, scheduler or Scheduler(app)
        self.broker = Broker(self.scheduler, "broker")
        self._exit = ExitStack()
        self.reset()

    def __enter__(self) -> Self:
        self._exit.enter_context(self.under_test.running(self.scheduler.onlooker))
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def reset(self, chooser: Chooser | None = None, told: bool = True) -> None:
        """Go back to the start. A subclass that remembers anything forgets it here."""
        self.scheduler.reset(chooser, told)
        self.clients: list[Callable[[], object]] = []  # of `together`, those that are still to come

    def memories(self) -> Hashable:
        """What the audit or an interruption knows besides the databases, such as replies.

        The explorer prunes only if this is overridden: None means that it could be anything.
        """
        return None

    # Doing things

    def request(
        self, name: str, action: Callable[[], T], key: str | None = None, once: bool = False
    ) -> T | None:
        """Run `action` as a web process, which faults can hit. None means that it died.

        Two actions with one `key` must do the same, and the explorer then runs only the first.
        It may also send a request twice, unless that is made only `once`.
        """
        work = Work("web", name, action, key)
        chooser = None if once else self.scheduler.chooser
        if chooser and chooser(REQUEST, SqlProcess(self.scheduler, work)) is Fault.DUPLICATE:
            self.scheduler.tell("web", "the request arrives twice", "fault")
            self._serve(work, once)
        return self._serve(work, once)  # type: ignore[no-any-return]

    def together(self, *clients: Callable[[], T]) -> list[T]:
        """Call each in turn. The explorer also starts the next while a request is half done."""
        results: dict[int, T] = {}

        def call(number: int) -> None:
            results[number] = clients[number]()

        self.clients += [partial(call, number) for number in range(len(clients))]
        while self.clients:
            self.next_client()
        return [results[number] for number in range(len(clients))]

    def next_client(self) -> None:
        self.clients.pop(0)()

    def callback(
        self, sender: str, name: str, action: Callable[[], bool], key: str | None = None
    ) -> None:
        """Queue a request from outside, such as a webhook. It comes again until it gives True."""
        self.scheduler.call_back(sender, Work("web", name, action, key))

    def run(self) -> None:
        """Deliver every message that is due. No time passes."""
        self.scheduler.deliveries = 0
        self.scheduler.run()

    def wait(self, seconds: float) -> None:
        """Time passes and beat ticks. Whatever is down stays down."""
        self.scheduler.wait(seconds)

    def settle(self) -> None:
        """Time passes until nothing is left to do, and every deadline is behind us."""
        if not self.scheduler.settle() and not self.has_reason_to_go_on():
            raise NeverSettles("The code never settles: all is done, and it still finds work.")

    def has_reason_to_go_on(self) -> bool:
        """Whether trying for ever is right: a fault has not let up, or something is unfinished."""
        scheduler = self.scheduler
        return any(rule.armed and rule.fired for rule in scheduler.rules) or any(
            map(scheduler.is_down, scheduler.down)
        )

    # Faults

    def crash(
        self,
        *,
        before: Effect | None = None,
        after: Effect | None = None,
        times: float = 1,
        if_reached: bool = False,
        whole_worker: bool = False,
    ) -> None:
        """The process dies there, and can do no more I/O, not even in `finally`.

        A task's process is a worker's child. With `whole_worker`, the main process dies too.
        """
        fault = Fault.KILL_WORKER if whole_worker else Fault.CRASH
        self.scheduler.rules.append(Rule(fault, *_side(before, after), times, if_reached))

    def stall(
        self,
        *,
        before: Effect | None = None,
        after: Effect | None = None,
        meanwhile: Callable[[], object],
        if_reached: bool = False,
    ) -> None:
        """The process stops there until `meanwhile` returns.

        If it has written or locked a row, other writers to that database get an error.
        """
        self.scheduler.rules.append(Rule(Stall(meanwhile), *_side(before, after), 1, if_reached))

    def race(
        self,
        *,
        before: Effect | None = None,
        after: Effect | None = None,
        meanwhile: Callable[[], object],
        if_reached: bool = False,
    ) -> None:
        """Like `stall`, with PostgreSQL's locks: `meanwhile` waits only for a row that it needs."""
        stall = Stall(meanwhile, row_locks=True)
        self.scheduler.rules.append(Rule(stall, *_side(before, after), 1, if_reached))

    def fail(self, effect: Effect, times: float = 1, if_reached: bool = False) -> None:
        """That one operation raises its outage error, and has no effect."""
        self.scheduler.rules.append(Rule(Fault.FAIL, "before", effect, times, if_reached))

    def lose_reply(self, effect: Effect, times: float = 1, if_reached: bool = False) -> None:
        """The remote call, commit or publish takes effect, and then raises."""
        self.at_call(Fault.LOSE_REPLY, effect, times, if_reached)

    def at_call(
        self, fault: Fault, effect: Effect, times: float = 1, if_reached: bool = False
    ) -> None:
        """Any of the faults of a remote call, such as `Fault.LAND_LAST`."""
        self.scheduler.rules.append(Rule(fault, "before", effect, times, if_reached))

    def lose(self, effect: Effect, times: float = 1, if_reached: bool = False) -> None:
        """The message that would cause the effect is never delivered."""
        self.scheduler.rules.append(Rule(Fault.LOSE, "at", effect, times, if_reached))

    def delay(self, effect: Effect, times: float = 1, if_reached: bool = False) -> None:
        """The message that would cause the effect waits until after every deadline."""
        self.scheduler.rules.append(Rule(Fault.DELAY, "at", effect, times, if_reached))

    def duplicate(self, effect: Effect, times: float = 1, if_reached: bool = False) -> None:
        """The message that would cause the effect is delivered twice."""
        self.scheduler.rules.append(Rule(Fault.DUPLICATE, "at", effect, times, if_reached))

    def redeliver_everything(self) -> None:
        """Queue every message so far once more. `run` or `settle` then delivers them."""
        scheduler = self.scheduler
        scheduler.queue += [each._replace(redelivered=True, depth=0) for each in scheduler.sent]
        scheduler.tell("broker", "every message so far is delivered again", "fault")

    def heal(self) -> None:
        """Call off every fault that is still to come, such as one with `times=ALWAYS`."""
        for rule in self.scheduler.rules:
            rule.times = rule.fired

    def database(self, name: str) -> Part:
        return Part(self.scheduler, self.under_test.databases[name].resource)

    def workers(self, queue: str) -> Part:
        if queue not in (queues := self.under_test.worker.celery.amqp.queues):
            raise KeyError(f"There is no queue {queue!r}, only {', '.join(queues)}.")
        return Part(self.scheduler, f"{queue} workers")

    # Looking

    @property
    def now(self) -> float:
        """Seconds since the start."""
        return self.scheduler.now

    @property
    def history(self) -> History:
        return self.scheduler.history

    @property
    def alerts(self) -> list[str]:
        return list(self.scheduler.alerts)

    @property
    def errors(self) -> list[Raised]:
        """Exceptions that no fault explains, each with its traceback."""
        return list(self.scheduler.errors)

    def calls(self, effect: Effect) -> list[float]:
        """The times at which the effect was attempted."""
        return [at for effects, at in self.scheduler.attempts if effect in effects]

    def rows(self, database: str, table: str) -> list[Row]:
        """What is committed, as SQLite stores it."""
        version = self.scheduler.stores[self.under_test.databases[database]]
        if table not in version.contents:
            raise KeyError(f"The {database} database has no table {table!r}.")
        return version.table(table)

    def assert_faults_happened(self) -> None:
        """A fault that never happened would let a test pass for no reason."""
        missed = [str(rule) for rule in self.scheduler.rules if not (rule.fired or rule.if_reached)]
        if missed:
            raise AssertionError(f"The code never reached this fault: {'; '.join(missed)}.")

    def _serve(self, work: Work, once: bool) -> Any:
        again = None if once else partial(self._serve, work, once)
        try:
            return self.scheduler.execute(work, REPLY, again=again)
        except Died:
            return None


def _side(before: Effect | None, after: Effect | None) -> tuple[str, Effect]:
    if before and not after:
        return "before", before
    if after and not before:
        return "after", after
    raise TypeError("Give either before= or after=.")
