"""One run of one test: the tasks that it reaches, and the messages that it sends."""

from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sagalab.runtime.watch import Watch


class Visit(NamedTuple):
    """A test has reached a task."""

    task: str
    test: str
    number: int  # of this task's deliveries in this test, from 1
    forced: bool  # only once the lab fires the test's `on_commit` hooks, and delivers its messages
    reach: frozenset[Hashable]  # its effects, and the working lines of its body that ran
    failed: str
    retried: bool
    borrowed: str  # the library through which it used a transaction that it had not begun
    blind: str  # the double that hides part of what it does
    traced: bool  # not if a coverage tool or a debugger had the trace function


class Sending(NamedTuple):
    """The app has sent a task."""

    task: str
    test: str
    forced: bool
    place: str
    sender: str  # the file and function, which moved lines do not change
    countdown: float
    uncommitted: str  # what the sender's open transaction has written
    only_in_tests: bool  # the sender has another branch, which waits for the commit


class Delivery(NamedTuple):
    task: Any
    call: Callable[[], Any]  # each call gets its own copy of the arguments
    id: str | None  # None if the task is called as a plain function


@dataclass
class Run:
    test: str
    forced: bool = False
    target: tuple[str, int] | None = None  # the visit that `trial` takes over
    trial: Callable[[Delivery], Any] | None = None
    is_over: bool = False  # the trial has had its delivery
    paused: bool = False  # a fixture is running that would not run again with the test
    watch: Watch = field(default_factory=Watch)
    stack: ExitStack = field(default_factory=ExitStack)
    deliveries: Counter[str] = field(default_factory=Counter)
    visits: list[Visit] = field(default_factory=list)
    sendings: list[Sending] = field(default_factory=list)
    held_back: set[Hashable] = field(default_factory=set)  # hooks not fired, messages not run

    def unrun(self, task: str) -> None:
        self.held_back.add(("message", task))


running: list[Run] = []  # empty between tests


def current_run() -> Run | None:
    return running[-1] if running and not running[-1].paused else None
