"""Threads that take turns, so that a process can wait for a lock while its holder goes on.

Only one ever runs, and the lab chooses which, so a run is as repeatable as with no threads.
"""

import gc
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Lock, Thread
from traceback import walk_stack
from typing import Any, NamedTuple

from sagalab.faults import Blocked
from sagalab.runtime import frames
from sagalab.runtime.watchdog import GRACE_S, OutOfTime, deadline, interrupt

PATIENCE_S = 5.0
IDLE_S = 0.1  # of processor time; a busy loop is left to the watchdog


class Abandoned(BaseException):
    """The run is over, and this thread was still waiting."""


class Strand:
    """A function on a thread of its own."""

    def __init__(self, action: Callable[[], Any]) -> None:
        self.result: Any = None
        self.told: bool | None = None  # by `resume`, for `suspend` to return
        self._error: BaseException | None = None
        self._my_turn, self._your_turn = Lock(), Lock()
        self._my_turn.acquire()
        self._your_turn.acquire()
        self._thread = Thread(target=self._run, args=(action,), daemon=True, name="sagalab process")
        self._thread.start()

    def resume(self, told: bool | None = True) -> None:
        """Let it run until it ends or suspends itself. What it raises is raised here."""
        self.told = told
        self._my_turn.release()
        last_seen, worked = None, time.process_time()
        while not self._your_turn.acquire(timeout=min(PATIENCE_S, max(0, deadline.left_s) + 1)):
            stack = self._stack_if_idle()
            if stack and deadline.left_s < -2 * GRACE_S:  # it is blocked, where nothing can stop it
                interrupt(self._thread.ident, Abandoned)
                raise OutOfTime
            if stack and stack == last_seen and time.process_time() - worked < IDLE_S:
                interrupt(self._thread.ident, Abandoned)
                raise Blocked(frames.place(stack))
            last_seen, worked = stack, time.process_time()
        if self._error:
            raise self._error

    def suspend(self) -> bool:
        self._your_turn.release()
        self._my_turn.acquire()
        if self.told is None:
            raise Abandoned
        return self.told

    def _stack_if_idle(self) -> frames.Frames:
        """Its stack, unless it only waits for another strand or for a person at a debugger."""
        collecting = gc.isenabled()
        gc.disable()  # Python 3.11 crashes if a collection lets that thread run during this walk
        frame = sys._current_frames().get(self._thread.ident or 0)
        stack = list(walk_stack(frame))[::-1] if frame else []
        if collecting:
            gc.enable()
        modules = [each.f_globals.get("__name__") for each, _ in stack]
        debugged = any(each.f_trace for each, _ in stack) or "bdb" in modules
        return [] if debugged or modules[-1:] == [__name__] else stack

    def _run(self, action: Callable[[], Any]) -> None:
        self._my_turn.acquire()
        try:
            self.result = action()
        except BaseException as error:
            self._error = error
        self._your_turn.release()


def on_a_new_thread(action: Callable[[], Any]) -> Any:
    strand = Strand(action)
    strand.resume()
    return strand.result


class Waiter(NamedTuple):
    strand: Strand
    ready: Callable[[], bool]


class Strands:
    """Those that run now, each started or woken by the one before, and those that wait."""

    def __init__(self) -> None:
        self.running: list[Strand] = []
        self.waiting: list[Waiter] = []

    def start(self, action: Callable[[], object]) -> None:
        """Returns when `action` has ended, or has to wait."""
        self._resume(Strand(action), True)

    def wait(self, ready: Callable[[], bool]) -> bool:
        """Let others run until `ready()`. False means that nobody else can."""
        if not self.running:
            return False
        self.waiting.append(Waiter(self.running[-1], ready))
        return self.running[-1].suspend()

    def wake(self) -> None:
        while waiter := next((each for each in self.waiting if each.ready()), None):
            self.waiting.remove(waiter)
            self._resume(waiter.strand, True)

    def give_up(self) -> None:
        """Tell those that still wait that nobody else will move."""
        while self.waiting:
            self._resume(self.waiting.pop().strand, False)

    def abandon(self) -> None:
        while self.waiting:
            with suppress(Abandoned):
                self._resume(self.waiting.pop().strand, None)

    def _resume(self, strand: Strand, told: bool | None) -> None:
        self.running.append(strand)
        try:
            strand.resume(told)
        finally:
            self.running.pop()
