"""What a test's double has replaced. If that is the app's own function, it may hide a guard.

`if not job.submitted: backend.submit(job)` is safe to repeat when the real `submit` sets that
field. A mock of it does not, so a second call to the mock is no finding.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from unittest import mock
from weakref import WeakKeyDictionary

import pytest
from celery import Task
from celery.local import Proxy

from sagalab.runtime import frames
from sagalab.runtime.watch import wrap
from sagalab.survey.watching import tasks

DEPTH = 3  # of the app's calls
STORING = {"save", "commit", "get_or_create", "update_or_create", "bulk_create", "setnx"}
CHANGING = {"create", "update", "delete", "add", "set"}
STORES = {"objects", "cache", "redis"}
SENDING = {"post", "send", "send_mail", "sendmail", "send_message", "send_messages"}
KEY = re.compile(r"(?i)^[\w-]*(idempoten|dedup)[\w-]*$")

_originals: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # by mock, or by a function's code
_read: dict[tuple[FunctionType, type], frozenset[str]] = {}


def listen(stack: ExitStack) -> None:
    wrap(stack, mock._patch, "__enter__", _patched)
    wrap(stack, pytest.MonkeyPatch, "setattr", _monkeypatched)


def hidden_by(double: Any, task: Any) -> str:
    """What the real function would have done to keep a second run from doing harm."""
    words = _words_of(double, task)
    if _stores(words):
        return "stores what it has done"
    return "has an idempotency key" if any(map(KEY.match, words)) else ""


def sends(double: Any, task: Any) -> bool:
    """Whether the real function posts or mails something, whatever its name."""
    return bool(_words_of(double, task) & SENDING)


def may_change_something(task: Any) -> bool:
    function = _function(task)
    words = _words_under(function, type(task)) if function else frozenset()
    return _stores(words) or bool(words & (SENDING | {"delay", "apply_async"}))


def task_behind(double: Any) -> str | None:
    """The task of which this is the `delay` or the `apply_async`."""
    owner = _of(double)[1]
    return str(owner.name) if issubclass(type(owner), Task) else None


def functions_under(function: FunctionType, owner: Any = None) -> list[FunctionType]:
    """It, and the app's functions and methods that it may call, as far as their names tell."""
    package = str(function.__module__).partition(".")[0]
    found, holders = {function: None}, [] if owner is None else [owner]
    for _ in range(DEPTH):
        for each in list(found):
            names = [word for word in _words(each.__code__) if word.isidentifier()]
            values = [each.__globals__[name] for name in names if name in each.__globals__]
            holders += [
                value
                for value in values
                if issubclass(type(value), type | ModuleType)
                and is_own(value, package)
                and not any(value is known for known in holders)
            ]
            values += [_attribute(holder, name) for holder in holders for name in names]
            callees = filter(None, map(_function, values))
            found |= {callee: None for callee in callees if is_own(callee, package)}
    return list(found)


def is_own(thing: Any, package: str) -> bool:
    """Of a module, class or function. An app may itself be installed as a library."""
    module = thing if type(thing) is ModuleType else inspect.getmodule(thing)
    file = module and vars(module).get("__file__")
    if not (module and file):
        return False
    is_library = file.startswith((*frames.LIBRARIES, frames.LAB)) or "site-packages" in file
    return not is_library or module.__name__.partition(".")[0] == package


def _stores(words: frozenset[str]) -> bool:
    return bool(words & STORING or (words & STORES and words & CHANGING))


def _words_of(double: Any, task: Any) -> frozenset[str]:
    original, owner = _of(double)
    function, package = _function(original), str(type(task).__module__).partition(".")[0]
    if not (function and is_own(function, package)):
        return frozenset()
    return _words_under(function, owner if issubclass(type(owner), type) else type(owner))


def _words_under(function: FunctionType, owner: Any) -> frozenset[str]:
    if (function, owner) not in _read:
        under = functions_under(function, owner)
        _read[function, owner] = frozenset(w for each in under for w in _words(each.__code__))
    return _read[function, owner]


def _words(code: CodeType) -> Iterator[str]:
    """Its names and its texts, among which are the names of keyword arguments."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words(constant)
        else:
            parts = constant if isinstance(constant, tuple) else (constant,)
            yield from (each for each in parts if isinstance(each, str) and KEY.match(each))


def _of(double: Any) -> tuple[Any, Any]:
    """The original and its owner. A mock's attribute stands for the original's attribute."""
    if double in _originals:
        original, owner = _originals[double]
        return _resolved(original), _resolved(owner)
    if (parent := getattr(double, "_mock_new_parent", None)) is None:
        return None, None
    above = _of(parent)[0]
    if double._mock_new_name == "()":  # an instance has its class's methods
        return above if issubclass(type(above), type) else None, None
    return _attribute(above, double._mock_new_name), above


def _resolved(thing: Any) -> Any:
    with suppress(Exception):
        return thing._get_current_object() if issubclass(type(thing), Proxy) else thing
    return None


def _attribute(owner: Any, name: str) -> Any:
    return inspect.getattr_static(owner, name, None)


def _function(thing: Any) -> FunctionType | None:
    if issubclass(type(thing), Task):
        thing = tasks.function(thing)
    if type(thing) in (staticmethod, classmethod, MethodType):
        thing = thing.__func__
    thing = inspect.unwrap(thing) if type(thing) is FunctionType else None
    return thing if type(thing) is FunctionType else None


def _patched(original: Callable[[Any], Any], patcher: Any) -> Any:
    __tracebackhide__ = True
    entered = original(patcher)
    _note(patcher.target, patcher.attribute, patcher.temp_original)
    return entered


def _monkeypatched(original: Callable[..., None], patcher: Any, *args: Any, **more: Any) -> None:
    __tracebackhide__ = True
    original(patcher, *args, **more)
    _note(*patcher._setattr[-1])


def _note(owner: Any, name: str, original: Any) -> None:
    double = _attribute(_resolved(owner), name)
    if type(double) is FunctionType:  # with `autospec`, it passes each call on to a mock
        double = vars(double).get("mock", double.__code__)
    if issubclass(type(double), mock.NonCallableMock | CodeType):
        _originals[double] = original, owner
