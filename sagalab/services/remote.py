"""A service outside the saga, such as a payment provider. Each call to it is a fault point."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from sagalab.faults import Effect, Fault, Point, injected
from sagalab.runtime.execution import Work, ask

UNREACHABLE = (Fault.CRASH, Fault.FAIL, Fault.OUTAGE)
UNCLEAR = (Fault.LOSE_REPLY, Fault.LAND_LATE, Fault.LAND_LAST)
KEYED = (Fault.STORE_ERROR, Fault.FORGET_KEY)


@dataclass(frozen=True)
class Call:
    """What one method of a remote service means."""

    purpose: str  # for the story: "charge the card"
    tries: tuple[Effect, ...] = ()  # effects that it has even if the service says no
    achieves: tuple[Effect, ...] = ()
    reads: bool = False  # it changes nothing, so a lost reply is just a failure


class Remote:
    """Stands in front of `target`, which must keep its state in one of the lab's databases."""

    def __init__(
        self, name: str, target: object, error: type[Exception], calls: Mapping[str, Call]
    ) -> None:
        self.name, self.target, self.error, self.calls = name, target, error, calls

    def __getattr__(self, method: str) -> Any:
        if method in self.calls:
            return partial(self._call, method)
        return getattr(self.target, method)

    def context(self) -> AbstractContextManager[object]:
        """What a call needs around it when it lands after its caller has gone."""
        return nullcontext()

    def key_of(self, arguments: Mapping[str, Any]) -> str | None:
        """The call's idempotency key. Whoever returns one also writes the next two methods."""
        return None

    def forget(self, key: str) -> None:
        raise NotImplementedError

    def spoil(self, key: str) -> None:
        raise NotImplementedError

    def answer(self, method: str, call: partial[Any], key: str | None) -> Any:
        """Make the call. Override this to add to the story."""
        return call()

    def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        function, meaning = getattr(self.target, method), self.calls[method]
        arguments = inspect.signature(function).bind(*args, **kwargs).arguments
        key = self.key_of(arguments)
        call = partial(self.answer, method, partial(function, **arguments), key)
        faults = UNREACHABLE + (() if meaning.reads else UNCLEAR) + (KEYED if key else ())
        effects = frozenset(meaning.tries + meaning.achieves)
        doing = f"asking the {self.name} to {meaning.purpose}"
        point = Point("call", self.name, doing, effects, faults)
        fault = ask("call", point)
        if fault in (Fault.LAND_LATE, Fault.LAND_LAST):
            name = f"{self.name} {method} {args} {kwargs}"
            ask("land", Work(self.name, method, partial(self._land, call), name), fault)
        if fault in (Fault.FAIL, Fault.LAND_LATE, Fault.LAND_LAST):
            raise injected(self.error(f"the {self.name} did not answer"))
        if key and fault is Fault.FORGET_KEY:
            self.forget(key)
        try:
            return call()
        except Exception:
            point = point._replace(effects=frozenset(meaning.tries))
            raise
        finally:
            if key and fault is Fault.STORE_ERROR:
                self.spoil(key)
            ask("returned", point, fault)
            if fault in (Fault.LOSE_REPLY, Fault.STORE_ERROR):
                raise injected(self.error(f"the {self.name} did not answer")) from None

    def _land(self, call: Callable[[], Any]) -> None:
        with self.context(), suppress(Exception):  # nobody is waiting for its answer
            call()
