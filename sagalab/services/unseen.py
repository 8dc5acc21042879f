"""Libraries that keep or send something which the lab can neither put back nor make fail."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, reduce
from typing import Any

from sagalab.runtime.watch import Watch, shielded, wrap

OWN_CONNECTION = "a PostgreSQL connection that is neither SQLAlchemy's nor Django's"
MOCK = "what a mock does; wrap it in `sagalab.remote` if it stands for a service"
ENTRANCES = (
    ("redis.client", "Redis.execute_command", "Redis, or a lock in it"),
    ("redis.client", "Pipeline.execute", "Redis, or a lock in it"),
    ("threading", "Thread.start", "a thread"),
    ("concurrent.futures.thread", "ThreadPoolExecutor.submit", "a thread"),
    ("psycopg", "connect", OWN_CONNECTION),
    ("psycopg2", "connect", OWN_CONNECTION),
    ("unittest.mock", "CallableMixin.__call__", MOCK),
)


def intercept(watch: Watch, stack: ExitStack) -> None:
    for module, path, what in ENTRANCES:
        if module in sys.modules:
            *owners, name = path.split(".")
            owner = reduce(getattr, owners, sys.modules[module])
            wrap(stack, owner, name, partial(named, watch, what))


def named(watch: Watch, what: str, original: Callable[..., Any], *args: Any, **more: Any) -> Any:
    watch.meets_unseen(what)
    if what is MOCK:  # it may be a spy, around the app's own code
        return original(*args, **more)
    with shielded():
        return original(*args, **more)
