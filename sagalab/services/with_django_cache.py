"""Django's cache. The one in memory stands for a cache that every process shares.

A backend that keeps its keys in Redis or in a database needs nothing here.
"""

import builtins
from contextlib import ExitStack
from functools import cache, partial
from importlib import import_module
from typing import Any

from django.core.cache.backends.base import BaseCache

from sagalab.runtime.watch import exposed, installed, replace
from sagalab.runtime.words import shortened
from sagalab.services.stores import Command, Contents, Stores

READS, WRITES = ("get", "has_key"), ("add", "set", "touch", "incr", "delete", "clear")
SEEN_ELSEWHERE = ("redis", "databasecache", "dummycache")


def keep(stores: Stores, stack: ExitStack) -> None:
    def attribute(backend: Any, name: str) -> Any:
        """This also reaches a backend whose class has not been imported yet."""
        value = object.__getattribute__(backend, name)
        return partial(_call, stores, backend, name, value) if name in READS + WRITES else value

    replace(stack, BaseCache, "__getattribute__", attribute)


def _call(stores: Stores, backend: Any, verb: str, method: Any, /, *args: Any, **more: Any) -> Any:
    send = partial(method, *args, **more)
    if not hasattr(backend, "_expire_info"):
        classes = " ".join(each.__name__.lower() for each in type(backend).__mro__)
        if not any(each in classes for each in SEEN_ELSEWHERE):
            what = f"what {type(backend).__name__} holds; give the tests LocMemCache"
            stores.watch.meets_unseen(what, "cache")
        return send()
    store = stores.meet(backend._cache, partial(_save, backend), partial(_load, backend))
    if not exposed():
        return send()
    words = (*args, *more.values())
    arguments = f"({shortened(', '.join(map(repr, words)), 70)})"
    sent = {"command": (verb, *words)}
    errors = partial(_error, "ConnectionError"), partial(_error, "TimeoutError")
    command = Command("cache", f"cache.{verb}", arguments, *errors, reads=verb in READS, sent=sent)
    if verb in ("set", "clear"):  # they answer None, which would pass for a lock that is refused
        command.run(store, lambda: send() or True)
        return None
    return command.run(store, send)


def _error(name: str) -> BaseException:
    return _error_class(name)("the cache did not answer")


@cache
def _error_class(name: str) -> type[OSError]:
    """The tests do not say which backend production has, so this is Redis's error as well."""
    kind: type[OSError] = getattr(builtins, name)
    if not installed("redis"):
        return kind
    return type(name, (kind, getattr(import_module("redis"), name)), {})


def _save(backend: Any) -> Contents:
    return {key: (value, backend._expire_info[key]) for key, value in backend._cache.items()}


def _load(backend: Any, contents: Contents) -> None:
    backend._cache.clear()
    backend._expire_info.clear()
    for key, (value, expiry) in contents.items():
        backend._cache[key], backend._expire_info[key] = value, expiry
