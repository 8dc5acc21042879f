"""A call to another service, as a fault point and as a line of the story.

Every such call passes here, whether it comes through `remote` or from an intercepted library.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sagalab.faults import Fault, Point, injected
from sagalab.runtime.errors import set_aside, summary
from sagalab.runtime.execution import Work, ask
from sagalab.runtime.watch import current_watch, shielded
from sagalab.runtime.words import shortened
from sagalab.services.contract import Contract

UNREACHABLE = (Fault.CRASH, Fault.FAIL, Fault.OUTAGE)
LATE = (Fault.LAND_LATE, Fault.LAND_LAST)
KEYED = (Fault.STORE_ERROR, Fault.FORGET_KEY)
STATUSES = {Fault.TOO_MANY: 429, Fault.SERVER_ERROR: 500, Fault.TRY_LATER: 451}


@dataclass
class Call:
    service: str  # what an outage takes down
    name: str  # "Gateway.charge"
    arguments: str
    unreachable: Callable[[], BaseException]
    timed_out: Callable[[], BaseException]
    more_faults: tuple[Fault, ...] = ()
    refusal: Callable[[int], Any] | None = None  # answers with that status, or raises it
    words: Callable[[Any], str] = repr  # for the answer
    reads: bool = False  # it should change nothing
    sent: dict[str, Any] = field(default_factory=dict)  # its parts, such as a URL and a body

    def make(self, action: Callable[[], Any]) -> Any:
        fault = self._begin()
        if fault in LATE:
            ask("land", self._landing(action), fault)
            raise injected(self.timed_out())
        if self.refusal and fault in STATUSES:
            return self._refuse(self.refusal, fault)
        try:
            with shielded():
                answer = self._act(action, fault)
        except Exception as error:
            self._end(fault, error=error)
            raise
        self._end(fault, answer)
        return answer

    async def make_async(self, action: Callable[[], Any]) -> Any:
        fault = self._begin()
        if self.refusal and fault in STATUSES:
            return self._refuse(self.refusal, fault)
        try:
            with shielded():
                answer = await self._act(action, fault)
        except Exception as error:
            self._end(fault, error=error)
            raise
        self._end(fault, answer)
        return answer

    def _begin(self) -> Fault | None:
        fault: Fault | None = ask("call", self._point())
        if current_watch:
            current_watch[-1].contacts += 1
        if fault is Fault.FAIL:
            raise injected(self.unreachable())
        return fault

    def _refuse(self, refusal: Callable[[int], Any], fault: Fault) -> Any:
        ask("mishap", f"{self.name} is answered with a {fault}, and has no effect")
        return refusal(STATUSES[fault])

    def _end(self, fault: Fault | None, answer: Any = None, error: Exception | None = None) -> None:
        self._count()
        if current_watch:
            current_watch[-1].calls.append((self, answer, error))
        self._tell(fault, answer, error)
        ask("returned", self._point(refused=error is not None), fault)
        if fault in (Fault.LOSE_REPLY, Fault.STORE_ERROR):
            raise injected(self.timed_out()) from None

    def _count(self) -> None:
        if current_watch:
            current_watch[-1].effects.append(f"called {self.name}")

    def _land(self, action: Callable[[], Any]) -> None:
        with shielded(), suppress(Exception):  # nobody is waiting for its answer
            action()
        self._count()
        ask("changed")

    # What a contract changes

    def _point(self, refused: bool = False) -> Point:
        faults = (*UNREACHABLE, Fault.LOSE_REPLY, *self.more_faults)
        return Point("call", self.service, f"calling {self.name}", faults=faults)

    def _act(self, action: Callable[[], Any], fault: Fault | None) -> Any:
        return action()

    def _landing(self, action: Callable[[], Any]) -> Work:
        return Work(self.service, self.name, partial(self._land, action))

    def _tell(self, fault: Fault | None, answer: Any, error: Exception | None) -> None:
        with shielded():
            said = (
                f"raised {summary(error)}" if error else f"-> {shortened(self.words(answer), 50)}"
            )
        said = said.partition("-> <")[0].strip()  # an object's address would say nothing
        ask("note", f"called {self.name}{self.arguments} {said}".removesuffix("-> None").strip())
        if error:
            set_aside(error)  # the fake's own refusal is no bug in the app
        if fault is Fault.LOSE_REPLY:
            ask("mishap", f"{self.name} took effect, but its reply was lost")


class AgreedCall(Call):
    """A call to a method that a contract describes. It has effects, and perhaps a key."""

    def __init__(self, call: Call, contract: Contract, given: Mapping[str, Any]) -> None:
        super().__init__(**vars(call))
        self.contract, self.method = contract, contract.methods[self.name]
        self.key = contract.key_of(given)

    def _point(self, refused: bool = False) -> Point:
        method = self.method
        unclear = () if method.reads else (Fault.LOSE_REPLY, *self.more_faults)
        faults = UNREACHABLE + unclear + (KEYED if self.key else ())
        effects = frozenset(method.tries + (() if refused else method.achieves))
        doing = f"asking the {self.service} to {method.purpose}"
        return Point("call", self.service, doing, effects, faults)

    def _act(self, action: Callable[[], Any], fault: Fault | None) -> Any:
        if self.key and fault is Fault.FORGET_KEY:
            self.contract.forget(self.key)
        try:
            return action()
        finally:
            if self.key and fault is Fault.STORE_ERROR:
                self.contract.spoil(self.key)

    def _landing(self, action: Callable[[], Any]) -> Work:
        def in_context() -> None:
            with self.contract.context():
                action()

        same = f"{self.service} {self.name} {self.arguments}"
        return super()._landing(in_context)._replace(key=same)

    def _tell(self, fault: Fault | None, answer: Any, error: Exception | None) -> None:
        """The contract's `answer` has told the rest."""
        if fault is Fault.LOSE_REPLY:
            ask("mishap", f"the {self.service}'s reply was lost", self.service)
        elif fault is Fault.STORE_ERROR:
            text = f"the {self.service} answered 500, and stored that under the key"
            ask("mishap", text, self.service)
