"""`remote` gives a stand-in: the thing itself, except that each call is a fault point."""

import inspect
from collections.abc import Callable, Collection
from copy import copy
from datetime import date, timedelta
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar, cast
from uuid import UUID

from sagalab.runtime.watch import Watch, current_watch, exposed, shielded
from sagalab.runtime.words import shortened
from sagalab.services.calls import LATE, AgreedCall, Call
from sagalab.services.contract import Contract
from sagalab.services.fakes import size_of

T = TypeVar("T")

DATA = (type(None), Number, Collection, date, timedelta, Enum, UUID, PurePath)
FORWARDED = ("len", "iter", "contains", "getitem", "setitem", "delitem", "exit")

Raisable = type[BaseException] | BaseException


def remote(
    thing: T,
    raises: Raisable | None = None,
    *,
    name: str | None = None,
    lands_late: bool = False,
    contract: Contract | None = None,
) -> T:
    """A stand-in for an object or function. Each call through it is a fault point.

    It raises ConnectionError if the call had no effect and TimeoutError if it had, or `raises`
    for both. With `lands_late`, a call that timed out may also take effect later.
    """
    name = name or _name_of(thing)
    errors = raises or ConnectionError, raises or TimeoutError
    return cast(T, StandIn(Setup(thing, name, name, thing, errors, lands_late, contract)))


class Setup(NamedTuple):
    target: Any
    name: str  # "Gateway.charge"
    service: str  # "Gateway"
    root: Any  # what `remote` was given
    errors: tuple[Raisable, Raisable]  # if the call had no effect, and if it timed out
    lands_late: bool
    contract: Contract | None


class StandIn:
    __slots__ = ("_sagalab",)
    _sagalab: Setup

    def __init__(self, setup: Setup) -> None:
        object.__setattr__(self, "_sagalab", setup)

    def __getattr__(self, name: str) -> Any:
        """Data is given as it is. In a process, `client.charges.create()` is one call."""
        setup = object.__getattribute__(self, "_sagalab")
        value = getattr(setup.target, name)
        if setup.contract:
            is_agreed = name in setup.contract.methods
            return StandIn(setup._replace(target=value, name=name)) if is_agreed else value
        is_error = isinstance(value, type) and issubclass(value, BaseException)
        is_part = callable(value) or (exposed() and not isinstance(value, DATA))
        if name.startswith("__") or is_error or not is_part:
            return value
        return StandIn(setup._replace(target=value, name=f"{setup.name}.{name}"))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        setup = self._sagalab
        action = partial(setup.target, *args, **kwargs)
        if isinstance(setup.target, type):  # a client is made, and it is the client that calls out
            with shielded():
                return StandIn(setup._replace(target=action()))
        if not exposed():
            return action()
        is_async = inspect.iscoroutinefunction(setup.target)
        with shielded():
            if current_watch and id(setup.root) not in (fakes := current_watch[-1].fakes):
                fakes[id(setup.root)] = setup.root, size_of(setup.root)
            given = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
        unreachable, timed_out = (partial(_error, each, setup.name) for each in setup.errors)
        late = LATE if setup.lands_late and not is_async else ()
        call = Call(
            setup.service, setup.name, f"({', '.join(given)})", unreachable, timed_out, late
        )
        if setup.contract:
            named = inspect.signature(setup.target).bind(*args, **kwargs).arguments
            action = partial(setup.contract.answer, setup.name, partial(setup.target, **named))
            call = AgreedCall(call, setup.contract, named)
        else:
            call.arguments = f"({shortened(', '.join(given), 70)})"
        return call.make_async(action) if is_async else call.make(action)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """A function that stands in for a method gets `self`, as the function would."""
        setup = self._sagalab
        if instance is None or not inspect.isfunction(setup.target):
            return self
        return StandIn(setup._replace(target=setup.target.__get__(instance, owner)))

    def __enter__(self) -> Any:
        return StandIn(self._sagalab._replace(target=self._sagalab.target.__enter__()))

    def __setattr__(self, name: str, value: Any) -> None:
        """`monkeypatch` puts back what it read, which must not become two fault points."""
        if type(value) is StandIn and value._sagalab.root is self._sagalab.root:
            value = value._sagalab.target
        setattr(self._sagalab.target, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._sagalab.target, name)

    def __eq__(self, other: object) -> bool:
        return other is self or bool(self._sagalab.target == other)

    def __hash__(self) -> int:
        return hash(self._sagalab.target)

    def __bool__(self) -> bool:
        return bool(self._sagalab.target)

    def __repr__(self) -> str:
        return repr(self._sagalab.target)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`. A stand-in for a class is no class itself."""
        target = self._sagalab.target
        return StandIn if callable(target) else type(target)


def _name_of(thing: Any) -> str:
    name = getattr(thing, "__name__", None)
    return name if isinstance(name, str) and name.isidentifier() else type(thing).__name__


def _error(error: Raisable, name: str) -> BaseException:
    if isinstance(error, BaseException):
        return copy(error)
    try:
        return error(f"{name} did not answer")
    except TypeError:
        why = f"{error.__name__} needs arguments. Give raises= an instance of it."
        (current_watch[-1] if current_watch else Watch()).stop(why)


def _forward(name: str) -> Callable[..., Any]:
    return lambda self, *args: getattr(self._sagalab.target, name)(*args)


for _name in FORWARDED:
    setattr(StandIn, f"__{_name}__", _forward(f"__{_name}__"))
