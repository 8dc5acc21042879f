"""Redis and Django's cache, where locks and "done" marks live. The test's own store answers."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from sagalab.runtime.watch import shielded, wrap
from sagalab.survey.watching import source
from sagalab.survey.watching.acts import ID, Act, Role
from sagalab.survey.watching.copy import Copy, current_copy

ADDING = "INCR DECR HINCR ZINCR LPUSH RPUSH LPOP RPOP XADD APPEND PUBLISH"
WRITING = "SET MSET GETSET GETDEL HSET HMSET HDEL SADD SREM ZADD ZREM DEL UNLINK EVAL"
CACHE_METHODS = ("add", "set", "set_many", "delete", "delete_many", "incr", "get", "has_key")


def listen_to_redis(stack: ExitStack) -> None:
    client = sys.modules["redis.client"]
    wrap(stack, client.Redis, "execute_command", _command)
    wrap(stack, client.Pipeline, "execute", _pipeline)


def listen_to_the_cache(stack: ExitStack) -> None:
    from django.conf import settings
    from django.utils.module_loading import import_string

    for backend in {each["BACKEND"] for each in settings.CACHES.values() if settings.configured}:
        if not backend.endswith("DatabaseCache"):
            for method in CACHE_METHODS:
                wrap(stack, import_string(backend), method, partial(_cache, method))


def empty_local_caches() -> None:
    """Few suites do, and a mark that an earlier run has left would turn the next one away."""
    if local := sys.modules.get("django.core.cache.backends.locmem"):
        for name in list(local._caches):
            local.LocMemCache(name, {}).clear()


def _command(original: Callable[..., Any], client: Any, *command: Any, **options: Any) -> Any:
    return _commands(client, [command], partial(original, client, *command, **options))


def _pipeline(original: Callable[..., Any], pipeline: Any, *args: Any, **options: Any) -> Any:
    commands = [command for command, _ in pipeline.command_stack]
    return _commands(None, commands, partial(original, pipeline, *args, **options))


def _commands(client: Any, commands: list[Any], send: Callable[[], Any]) -> Any:
    if not (copy := current_copy()) or any("celery-task" in str(c[1:2]) for c in commands):
        return send()  # which includes Celery's own results
    changing = [
        each for each in commands if str(each[0]).startswith((*ADDING.split(), *WRITING.split()))
    ]
    copy.before("call" if changing else "read", "writing to Redis")
    with shielded():
        for verb, key, *_ in changing if client and copy.scene else ():
            if copy.scene and not verb.startswith("EVAL") and not client.exists(key):
                copy.scene.stack.callback(_forget, client, key)
        answer = send()
    for verb, key, *_ in changing:
        role = Role.ADDS if verb.startswith(tuple(ADDING.split())) else Role.LOCKS
        name = "" if verb.startswith("EVAL") else ID.sub("*", str(key).replace(":", "/"))
        _changed(copy, f"{verb} {name.replace('/', ':')}".strip(), "Redis", role, answer is None)
    return answer


def _cache(method: str, original: Callable[..., Any], cache: Any, *args: Any, **more: Any) -> Any:
    if not (copy := current_copy()):
        return original(cache, *args, **more)
    reads, is_dummy = method in ("get", "has_key"), type(cache).__name__ == "DummyCache"
    if is_dummy and _would_have_turned_it_away(copy, method, str(args[:1])):
        copy.blind = "it takes a lock or a mark in Django's cache, which is a DummyCache here"
    copy.before("read" if reads or is_dummy else "call", "writing to the cache")
    with shielded():
        answer = original(cache, *args, **more)
    if not (reads or is_dummy):
        role = Role.UNCLEAR if method == "incr" else Role.LOCKS
        _changed(copy, f"cache.{method}", "cache", role, method == "add" and not answer)
    return answer


def _would_have_turned_it_away(copy: Copy, method: str, key: str) -> bool:
    """A key that is looked up beside the task may be a mark. Elsewhere it is only a cache's."""
    if method == "add":
        return source.caller().f_code.co_name != "get_or_set"
    if not copy.scene:
        return False
    if method == "set":
        copy.scene.forgotten.add(key)
    is_beside = source.module(source.caller("django.")) == type(copy.task).__module__
    return method in ("get", "has_key") and key in copy.scene.forgotten and is_beside


def _changed(copy: Copy, name: str, store: str, role: Role, refused: bool) -> None:
    if refused:
        copy.tell(f"called {name}, and found the key taken", peer=store)
    else:
        copy.acted(Act(f"calls to {name}", role), f"called {name}", store)


def _forget(client: Any, key: Any) -> None:
    """A lock that a dead copy has left must not stop the next trial."""
    with suppress(Exception):
        client.delete(key)
