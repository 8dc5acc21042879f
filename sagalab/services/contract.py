"""What the lab may be told about a service, so that it can try more faults and name them."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from sagalab.faults import Effect


@dataclass(frozen=True)
class Method:
    """What one method of a service means."""

    purpose: str  # for the story: "charge the card"
    tries: tuple[Effect, ...] = ()  # effects that it has even if the service says no
    achieves: tuple[Effect, ...] = ()
    reads: bool = False  # it changes nothing, so a lost reply is just a failure


@dataclass
class Contract:
    """Only the `methods` are fault points. A subclass can add idempotency keys."""

    methods: Mapping[str, Method]

    def key_of(self, arguments: Mapping[str, Any]) -> str | None:
        """The call's idempotency key. Whoever returns one also writes the next two methods."""
        return None

    def forget(self, key: str) -> None:
        """The service treats the key as new from now on."""
        raise NotImplementedError

    def spoil(self, key: str) -> None:
        """The service answers the key with an error from now on."""
        raise NotImplementedError

    def answer(self, method: str, call: partial[Any]) -> Any:
        """Make the call, whose arguments are all keywords. Override this to add to the story."""
        return call()

    def context(self) -> AbstractContextManager[object]:
        """What a call needs around it when it lands after its caller has gone."""
        return nullcontext()
