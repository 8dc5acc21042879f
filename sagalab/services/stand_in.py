"""What `sagalab.remote` returns: the thing itself, except that each call is a fault point."""

import inspect
from collections.abc import Callable, Collection
from copy import copy
from datetime import date, timedelta
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

from sagalab.databases.sql import shortened
from sagalab.runtime.watch import current_watch, exposed, shielded
from sagalab.services.calls import LATE, Call
from sagalab.services.fakes import size_of

DATA = (type(None), Number, Collection, date, timedelta, Enum, UUID, PurePath)
FORWARDED = ("len", "iter", "contains", "getitem", "setitem", "delitem", "exit")

Raisable = type[BaseException] | BaseException


class Errors(NamedTuple):
    unreachable: Raisable
    timed_out: Raisable


class Setup(NamedTuple):
    target: Any
    name: str  # "Gateway.charge"
    service: str  # "Gateway"
    root: Any  # what `remote` was given
    errors: Errors
    lands_late: bool


class StandIn:
    __slots__ = ("_sagalab",)
    _sagalab: Setup

    def __init__(self, thing: Any, name: str | None, errors: Errors, lands_late: bool) -> None:
        name = name or _name_of(thing)
        object.__setattr__(self, "_sagalab", Setup(thing, name, name, thing, errors, lands_late))

    def __getattr__(self, name: str) -> Any:
        """Data is given as it is. In a process, `client.charges.create()` is one call."""
        setup = object.__getattribute__(self, "_sagalab")
        value = getattr(setup.target, name)
        is_error = isinstance(value, type) and issubclass(value, BaseException)
        is_part = callable(value) or (exposed() and not isinstance(value, DATA))
        if name.startswith("__") or is_error or not is_part:
            return value
        return _stand_in(setup._replace(target=value, name=f"{setup.name}.{name}"))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        setup = self._sagalab
        action = partial(setup.target, *args, **kwargs)
        if isinstance(setup.target, type):  # a client is made, and it is the client that calls out
            with shielded():
                return _stand_in(setup._replace(target=action()))
        if not exposed():
            return action()
        with shielded():
            if id(setup.root) not in (fakes := current_watch[-1].fakes):
                fakes[id(setup.root)] = setup.root, size_of(setup.root)
            given = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
        unreachable, timed_out = (partial(_error, each, setup.name) for each in setup.errors)
        arguments = f"({shortened(', '.join(given), 70)})"
        is_async = inspect.iscoroutinefunction(setup.target)
        late = LATE if setup.lands_late and not is_async else ()
        call = Call(setup.service, setup.name, arguments, unreachable, timed_out, late)
        return call.make_async(action) if is_async else call.make(action)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        """A function that stands in for a method gets `self`, as the function would."""
        setup = self._sagalab
        if instance is None or not inspect.isfunction(setup.target):
            return self
        return _stand_in(setup._replace(target=setup.target.__get__(instance, owner)))

    def __enter__(self) -> Any:
        return _stand_in(self._sagalab._replace(target=self._sagalab.target.__enter__()))

    def __setattr__(self, name: str, value: Any) -> None:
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


def _stand_in(setup: Setup) -> StandIn:
    made = object.__new__(StandIn)
    object.__setattr__(made, "_sagalab", setup)
    return made


def _name_of(thing: Any) -> str:
    name = getattr(thing, "__name__", None)
    return name if isinstance(name, str) and name.isidentifier() else type(thing).__name__


def _error(error: Raisable, name: str) -> BaseException:
    if isinstance(error, BaseException):
        return copy(error)
    try:
        return error(f"{name} did not answer")
    except TypeError:
        current_watch[-1].stop(f"{error.__name__} needs arguments. Give raises= an instance of it.")


def _forward(name: str) -> Callable[..., Any]:
    return lambda self, *args: getattr(self._sagalab.target, name)(*args)


for _name in FORWARDED:
    setattr(StandIn, f"__{_name}__", _forward(f"__{_name}__"))
