"""Finding the line at which a learner's code is stuck. A thread, since Windows has no SIGALRM."""

import _thread
import gc
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Collection
from types import FrameType

LOOK_EVERY_S = 0.25
CALL_CPU_S = 5  # one call of an editable function: in the lab it takes milliseconds
CALL_S = 30  # the same, if it sleeps or waits
TEST_S = 300
GRACE_S = 5


class Watchdog(threading.Thread):
    def __init__(self, files: Collection[str], report: Callable[[str | None, int], None]) -> None:
        super().__init__(name="watchdog", daemon=True)
        self.files, self.report = files, report
        self.looks = self.test_began = 0  # counting looks ignores a fake clock and a closed lid
        self.over = threading.Event()

    def next_test(self) -> None:
        self.test_began = self.looks

    def run(self) -> None:
        pause = self.over.wait
        since: dict[FrameType, tuple[int, float]] = {}
        while not pause(LOOK_EVERY_S):
            self.looks += 1
            now = (self.looks, time.process_time())
            since = {call: since.get(call, now) for call in self._calls()}
            stuck = [call for call, began in since.items() if self._too_long(*began)]
            if stuck or (self.looks - self.test_began) * LOOK_EVERY_S > TEST_S:
                break
        else:
            return
        call = next(iter(stuck or since), None)
        self.report(call.f_code.co_filename if call else None, call.f_lineno if call else 0)
        _thread.interrupt_main()  # so that fixtures stop their servers
        threading.Event().wait(GRACE_S)
        os._exit(1)

    def _calls(self) -> list[FrameType]:
        """The main thread's unfinished calls into the watched files, innermost first."""
        gc.disable()  # Python 3.11 crashes if a collection lets that thread run during this walk
        try:
            top = sys._current_frames().get(threading.main_thread().ident or 0)
            stack = traceback.walk_stack(top) if top else ()
            return [frame for frame, _ in stack if frame.f_code.co_filename in self.files]
        finally:
            gc.enable()

    def _too_long(self, look: int, cpu_s: float) -> bool:
        waited_s = (self.looks - look) * LOOK_EVERY_S
        return waited_s > CALL_S or min(waited_s * 2, time.process_time() - cpu_s) > CALL_CPU_S
