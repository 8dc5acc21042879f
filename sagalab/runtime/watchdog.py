"""Stops code that loops for ever without touching the world, which would hang the lab.

It counts processor time, so neither a busy machine nor a pause at a breakpoint sets it off.
"""

import ctypes
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread, get_ident

LIMIT_S = 5.0
LOOK_EVERY_S = 0.25
GRACE_S = 0.5  # after the deadline, for a process to notice it by itself


class Interrupted(BaseException):
    """Raised inside the loop."""


class OutOfTime(BaseException):
    """The search's budget has run out in the middle of a run."""


class Deadline:
    """By `perf_counter`, which is the one clock that the lab leaves running."""

    at = math.inf

    @property
    def left_s(self) -> float:
        return self.at - time.perf_counter()

    def check(self) -> None:
        if time.perf_counter() > self.at:
            raise OutOfTime

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        self.at = time.perf_counter() + seconds
        try:
            yield
        finally:
            self.at = math.inf


deadline = Deadline()


class Watchdog:
    def __init__(self) -> None:
        self.turns = 0
        self.thread: int | None = None  # the one that runs the app's code just now

    def enter_app(self) -> None:
        self.turns += 1
        self.thread = get_ident()

    def leave_app(self) -> None:
        self.thread = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        over = Event()
        Thread(target=self._watch, args=(over,), daemon=True, name="sagalab watchdog").start()
        try:
            yield
        finally:
            over.set()

    def _watch(self, over: Event) -> None:
        turns, since = self.turns, time.process_time()
        while not over.wait(LOOK_EVERY_S):
            if (thread := self.thread) is None or turns != self.turns:
                turns, since = self.turns, time.process_time()
            elif deadline.left_s < -GRACE_S:
                self.thread = None  # once only, so that it can clean up
                interrupt(thread, OutOfTime)
            elif time.process_time() - since > LIMIT_S:
                interrupt(thread, Interrupted)


def interrupt(thread: int | None, error: type[BaseException]) -> None:
    """Raise it in that thread. A signal would reach only the main one, and none on Windows."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread or 0), ctypes.py_object(error))
