"""A call to another service, as a fault point and as a line of the story."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from sagalab.databases.sql import shortened
from sagalab.faults import Fault, Point, injected
from sagalab.runtime.errors import summary
from sagalab.runtime.execution import Work, ask
from sagalab.runtime.watch import current_watch, shielded

FAULTS = (Fault.CRASH, Fault.FAIL, Fault.OUTAGE, Fault.LOSE_REPLY)
LATE = (Fault.LAND_LATE, Fault.LAND_LAST)
STATUSES = {Fault.TOO_MANY: 429, Fault.SERVER_ERROR: 500}


class Call(NamedTuple):
    service: str  # what an outage takes down
    name: str  # "Gateway.charge"
    arguments: str
    unreachable: Callable[[], BaseException]
    timed_out: Callable[[], BaseException]
    more_faults: tuple[Fault, ...] = ()
    refusal: Callable[[int], Any] | None = None  # an HTTP response with that status
    words: Callable[[Any], str] = repr  # for the answer

    def make(self, action: Callable[[], Any]) -> Any:
        fault = self._begin()
        if fault in LATE:
            ask("land", Work(self.service, self.name, partial(self._land, action)), fault)
            raise injected(self.timed_out())
        if self.refusal and fault in STATUSES:
            return self.refusal(STATUSES[fault])
        try:
            with shielded():
                answer = action()
        except Exception as error:
            self._end(fault, error=error)
            raise
        self._end(fault, answer)
        return answer

    async def make_async(self, action: Callable[[], Any]) -> Any:
        fault = self._begin()
        if self.refusal and fault in STATUSES:
            return self.refusal(STATUSES[fault])
        try:
            with shielded():
                answer = await action()
        except Exception as error:
            self._end(fault, error=error)
            raise
        self._end(fault, answer)
        return answer

    def _begin(self) -> Fault | None:
        faults = FAULTS + self.more_faults
        point = Point("call", self.service, f"calling {self.name}", faults=faults)
        fault: Fault | None = ask("call", point)
        current_watch[-1].contacts += 1
        if fault is Fault.FAIL:
            raise injected(self.unreachable())
        if fault in STATUSES:
            ask("mishap", f"{self.name} is answered with a {fault}, and has no effect")
        return fault

    def _end(self, fault: Fault | None, answer: Any = None, error: Exception | None = None) -> None:
        with shielded():
            said = (
                f"raised {summary(error)}" if error else f"-> {shortened(self.words(answer), 50)}"
            )
        said = said.partition("-> <")[0].strip()  # an object's address would say nothing
        told = f"called {self.name}{self.arguments}"
        current_watch[-1].effects.append(f"called {self.name}")
        ask("note", f"{told} {said}".removesuffix("-> None").strip())
        if error:
            injected(error)  # the fake's own refusal is no bug in the app
        if fault is Fault.LOSE_REPLY:
            ask("mishap", f"{self.name} took effect, but its reply was lost")
            raise injected(self.timed_out()) from None

    def _land(self, action: Callable[[], Any]) -> None:
        with shielded(), suppress(Exception):  # nobody is waiting for its answer
            action()
        current_watch[-1].effects.append(f"called {self.name}")
        ask("changed")
