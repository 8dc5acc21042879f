"""Running a request or a task as a process: code that meets the world only through `ask`.

The same answers make a process ask the same questions. So the explorer keeps a tree of what
each process has asked, and runs the real code again only when an answer is new.
"""

import os
import random
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import Context, ContextVar
from traceback import walk_stack
from typing import Any, NamedTuple, Protocol, TypeVar
from unittest.mock import patch

import time_machine

from sagalab.faults import Endless, Exited, injected
from sagalab.runtime import frames, timeless
from sagalab.runtime.moments import EPOCH
from sagalab.runtime.watchdog import Interrupted, Watchdog, deadline

T = TypeVar("T")

MAX_QUESTIONS = 20_000
DICE = ("random", "secrets", "uuid")
# A column's default is the app's own, though SQLAlchemy calls it.
LIBRARIES = re.compile(r"(kombu|celery)\b|sqlalchemy\.(?!sql\.schema|engine\.default)")

# For each answer (with the time since the process began): the next question, and what follows that.
# A question without a method is the end, and holds the result.
Tree = dict[Hashable, tuple[str | None, Any, "Tree"]]
Tape = list[tuple[str, tuple[Any, float]]]


class Died(BaseException):
    """The process is gone. Like `kill -9`, this is no `Exception`, and no I/O can follow it."""


class Unrepeatable(Exception):
    """The code depends on something that the tree does not record, so it must really run."""


class Work(NamedTuple):
    actor: str  # who does it: "web", or a queue's name
    name: str
    run: Callable[[], Any]
    key: str | None = None  # two works with one key are the same code on the same input
    subject: str = ""  # what it is about, such as an order's id
    message: Any = None  # the one that asks for it, if it is a task


class Interrupt(NamedTuple):
    """An answer that is raised in the code, as a signal's handler raises an exception."""

    error: type[Exception]


class Answerer(Protocol):
    """Has a method for each question."""

    @property
    def now(self) -> float: ...


class Execution:
    """One run of the real code. It first catches up with the answers on the tape."""

    def __init__(self, answerer: Answerer, tape: Tape, tree: Tree | None, last: Hashable) -> None:
        self.answerer, self.tape, self.tree, self.last = answerer, deque(tape), tree, last
        self.ended: BaseException | None = None
        self.asked, self.started = 0, 0.0

    def run(self, work: Work, started: float) -> Any:
        _current.set(self)
        self.started = started
        set_clock(started)
        random.seed(work.key or _machine.unique())
        _watchdog.enter_app()
        try:
            result = work.run()
        except BaseException as error:
            if not self.ended:
                self.ended = _explained(error, work)
        finally:
            _watchdog.leave_app()
            set_clock(self.answerer.now)
        if self.ended:
            raise self.ended
        if self.tape:
            raise Unrepeatable(work.name)
        self._record(None, result)
        return result

    def ask(self, method: str, args: tuple[Any, ...]) -> Any:
        if self.ended:
            raise Died
        _watchdog.leave_app()
        try:
            answer, elapsed = self._catch_up(method) if self.tape else self._ask(method, args)
        except BaseException as error:  # the lab's own, which the code must not get to handle
            self.ended = error
            raise Died from None
        finally:
            _watchdog.enter_app()
        set_clock(self.started + elapsed)
        if type(answer) is Interrupt:
            raise injected(answer.error())
        return answer

    def _catch_up(self, method: str) -> tuple[Any, float]:
        asked, answer = self.tape.popleft()
        if asked != method:
            raise Unrepeatable(f"{method} in place of {asked}")
        return answer

    def _ask(self, method: str, args: tuple[Any, ...]) -> tuple[Any, float]:
        deadline.check()
        self.asked += 1
        if self.asked > MAX_QUESTIONS:
            raise _endless("one task or request", frames.of_this_process())
        self._record(method, args)
        self.last = answer = getattr(self.answerer, method)(*args), self.answerer.now - self.started
        return answer

    def _record(self, method: str | None, args: Any) -> None:
        if self.tree is not None:
            self.tree = self.tree.setdefault(self.last, (method, args, {}))[2]


def _explained(error: BaseException, work: Work) -> BaseException:
    """Neither `sys.exit()` nor the watchdog may end the program that runs the lab."""
    if isinstance(error, Interrupted):
        return _endless(work.name, frames.of_error(error))
    if isinstance(error, SystemExit):
        place = frames.place(frames.of_error(error))
        return Exited(f"The code stops its own process: {work.name} calls sys.exit() at {place}.")
    return error


def _endless(who: str, stack: frames.Frames) -> Endless:
    place = frames.place(stack)
    return Endless(f"The code never settles: {who} never ends, and was stopped at {place}.")


def run(
    work: Work, answerer: Answerer, tree: Tree | None = None, context: Context | None = None
) -> Any:
    """The work's result. Raises Died if the kernel killed it."""
    started = answerer.now
    last: Any = None
    tape: Tape = []
    while tree is not None and (known := tree.get(last)):
        method, args, tree = known
        if method is None:
            return args
        last = getattr(answerer, method)(*args), answerer.now - started
        tape.append((method, last))
    # A context of its own, or a process that runs during a stall would share Flask's.
    context = Context() if context is None else context
    return context.run(Execution(answerer, tape, tree, last).run, work, started)


def ask(method: str, *args: Any) -> Any:
    """Put a question to the world. Outside any process it is the test's, and meets no fault."""
    if execution := _current.get():
        return execution.ask(method, args)
    if not _machine.onlooker:
        raise RuntimeError("This app belongs to a simulation that is not running.")
    return getattr(_machine.onlooker, method)(*args)


def now() -> float:
    timeless.clock_is_read()
    return _machine.now


def epoch() -> float:
    """The Unix time at which the simulation began, by the app's clock."""
    return _machine.epoch + _machine.drift


def current() -> object:
    """Stands for the running process. It is None for the test itself."""
    return _current.get()


def in_process() -> bool:
    return _current.get() is not None


def alive() -> bool:
    execution = _current.get()
    return not (execution and execution.ended)


@contextmanager
def answered_by(answers: Any) -> Iterator[None]:
    """Until the block ends, `answers.ask` gets the questions, with no scheduler."""
    token = _current.set(answers)
    try:
        yield
    finally:
        _current.reset(token)


def die() -> None:
    """The process that last ran in this context can do no more I/O."""
    if execution := _current.get():
        execution.ended = execution.ended or Died()


def outside(action: Callable[[], T]) -> T:
    """Call `action` as the test would, though a process is in the middle of running."""
    dice = random.getstate()
    try:
        return Context().run(action)
    finally:
        random.setstate(dice)


def set_clock(now: float) -> None:
    if now != _machine.now and _machine.clock:
        _machine.now = now
        _machine.clock.move_to(epoch() + now)


def set_drift(seconds: float) -> None:
    """The app's clock is this far ahead of the scheduler's, for which only waiting takes time."""
    if _machine.clock:
        _machine.drift = seconds
        _machine.clock.move_to(epoch() + _machine.now)


@contextmanager
def seeded() -> Iterator[None]:
    """Chance starts afresh, and the test's own `uuid4()` is the same in every run too."""
    _machine.count, _machine.dice = 0, random.Random("the test")
    random.seed("the test")
    try:
        yield
    finally:
        _machine.dice = None


@contextmanager
def simulated(onlooker: Answerer, epoch: float = EPOCH) -> Iterator[None]:
    """Freeze the clock, and take sleep and chance away from every process."""
    if _machine.onlooker:
        raise RuntimeError("One simulation is running already.")
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(vars(_machine).clear)
        _machine.clock = stack.enter_context(time_machine.travel(epoch, tick=False))
        timeless.report_reads(_machine.clock)
        _machine.epoch = epoch
        _machine.onlooker = onlooker
        stack.enter_context(_watchdog.watching())
        set_clock(onlooker.now)
        stack.enter_context(patch("time.sleep", _sleep))
        for target in ("os.urandom", "random._urandom"):  # behind `uuid` and `secrets`
            stack.enter_context(patch(target, _urandom))
        yield


class _Machine:
    """What all processes share while a simulation runs."""

    onlooker: Answerer | None = None
    clock: Any = None
    dice: random.Random | None = None  # for the test itself
    epoch = EPOCH
    now = drift = 0.0
    count = 0

    def unique(self) -> int:
        self.count += 1
        return self.count


def _sleep(seconds: float, real: Callable[[float], None] = time.sleep) -> None:
    if in_process():
        ask("sleep", seconds)
    else:
        real(seconds)


def _urandom(size: int, real: Callable[[int], bytes] = os.urandom) -> bytes:
    """A library's own names are drawn only while its caches are cold, so they do not count."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe(1)))
    if LIBRARIES.match(next(each for each in modules if each not in DICE)):
        return real(size)
    if in_process():
        timeless.depends_on_the_moment()
        return random.Random(f"draw {ask('draw')}").randbytes(size)
    return _machine.dice.randbytes(size) if _machine.dice else real(size)


_machine = _Machine()
_watchdog = Watchdog()
_current: ContextVar[Execution | None] = ContextVar("process", default=None)
