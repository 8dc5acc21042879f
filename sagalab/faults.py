"""What can go wrong, and the points at which it can."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, NewType, TypeVar

E = TypeVar("E", bound=BaseException)

ALWAYS = math.inf

# Tests name a fault by its effect, not by a task's name, so that any correct code passes.
Effect = NewType("Effect", str)

TRANSACTION = Effect("TRANSACTION")  # a transaction that may write begins
WRITE = Effect("WRITE")  # a transaction makes its first write, perhaps after some reads
COMMIT = Effect("COMMIT")  # a transaction that changed something commits
PUBLISH = Effect("PUBLISH")  # a message goes to the broker


class NeverSettles(AssertionError):
    """The code under test would keep the lab busy for ever, so it was stopped."""


class Endless(NeverSettles):
    """One task or request is in a loop that it does not leave."""


class Exited(AssertionError):
    """The code under test called `sys.exit()`."""


class Blocked(Exception):
    """A process waits for something that the lab does not run, such as a `threading.Lock`."""

    def __str__(self) -> str:
        return (
            f"A process waits at {self.args[0]} for something that the lab cannot see, such as a "
            "`threading.Lock` that a stalled process holds. Such a lock stops no other worker."
        )


class Impossible(Exception):
    """Two processes wait for each other, and perhaps only because the lab locks too much."""


def injected(error: E) -> E:
    """Mark an error as the lab's doing, so that it is not reported as a bug in the code."""
    vars(error)["injected_by_the_lab"] = True
    return error


def is_injected(error: BaseException | None) -> bool:
    if error is None:
        return False
    return "injected_by_the_lab" in vars(error) or is_injected(error.__cause__)


class Fault(StrEnum):
    CRASH = "crash"  # the process dies; if it is a worker's child, the main process lives on
    KILL_WORKER = "kill-worker"  # a worker's main process dies, and all its children with it
    RECYCLE = "recycle"  # a task gets a new child, and not the one that ran the last task
    SLOW = "slow"  # a call lasts until the task's time limit, and has no effect
    SLOW_REPLY = "slow-reply"  # the call works, and its reply takes until the time limit
    REDELIVER = "redeliver"  # the visibility timeout passes, so the broker hands out a second copy
    FAIL = "fail"  # this one operation raises its outage error, and has no effect
    OUTAGE = "outage"  # the same, and so does every other for a while
    LOSE = "lose"  # the message is never delivered
    DUPLICATE = "duplicate"  # the message, or the request, arrives twice
    OVERLAP = "overlap"  # a second copy of this process runs while the first is half done
    OUTRUN = "outrun"  # the same, and so does every message that follows from the second copy
    DELAY = "delay"  # the message waits until after every deadline
    LOSE_REPLY = "lose-reply"  # the call, commit or publish works, and then raises
    LAND_LATE = "land-late"  # the caller times out, and the call works just afterwards
    LAND_LAST = "land-last"  # the same, but after every deadline
    STORE_ERROR = "store-500"  # the call works, and its key answers with an error from now on
    FORGET_KEY = "forget-key"  # the call's key is treated as new
    TOO_MANY = "429"  # an HTTP request is turned away
    TRY_LATER = "451"  # a mail server turns the mail away for now
    SERVER_ERROR = "500"  # an HTTP request is answered with an error


DEATHS = (Fault.CRASH, Fault.KILL_WORKER)


class Stall(NamedTuple):
    """The process stops, `meanwhile` happens, and the process goes on as if nothing had."""

    meanwhile: Callable[[], object]
    # True: others wait for the rows that it has locked, as on PostgreSQL. False: if it has locked
    # any, other writers to that database get an error, as on SQLite.
    row_locks: bool = False


class Point(NamedTuple):
    """A place where a process touches the world."""

    # Request, deliver, begin, statement, commit, publish, call or finish. The explorer passes
    # over a point that has no kind.
    kind: str
    resource: str  # what it needs: "orders database", "broker", "provider"...
    doing: str  # for the story, after "before" or "after"
    effects: frozenset[Effect] = frozenset()
    faults: tuple[Fault, ...] = ()  # those that the explorer tries here
    guarded: bool = False  # the transaction holds a lock on all that it has seen so far


@dataclass
class Rule:
    """A fault that a test has asked for."""

    fault: Fault | Stall
    when: str  # before or after the effect, or at the delivery of the message that causes it
    effect: Effect
    times: float = 1
    if_reached: bool = False
    fired: int = 0
    line: str = ""  # the app's file and line at which it last fired, in a run that is told

    def __str__(self) -> str:
        name = "stall" if isinstance(self.fault, Stall) else self.fault
        return f"{name} {self.when} {self.effect}"

    @property
    def armed(self) -> bool:
        return self.fired < self.times

    def fits(self, point: Point) -> bool:
        anywhere = isinstance(self.fault, Stall) or self.fault in (*DEATHS, Fault.FAIL)
        return self.effect in point.effects and (anywhere or self.fault in point.faults)
