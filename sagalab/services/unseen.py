"""Libraries that keep or send something which the lab can neither put back nor make fail."""

import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial, reduce
from typing import Any
from unittest.mock import CallableMixin

from sagalab.databases.real import permission
from sagalab.databases.real.found import IDENTITY
from sagalab.databases.real.postgres import query_on
from sagalab.runtime.watch import Watch, exposed, shielded, wrap

OWN_CONNECTION = "a PostgreSQL connection that is neither SQLAlchemy's nor Django's"
ENTRANCES = (
    ("redis.client", "PubSub.execute_command", "a subscription to Redis", "redis-subscription"),
    ("redis.cluster", "RedisCluster.execute_command", "a Redis cluster", "redis-cluster"),
    ("valkey.client", "Valkey.execute_command", "what valkey-py's client does", "valkey"),
    ("threading", "Thread.start", "a thread", "thread"),
    ("concurrent.futures.thread", "ThreadPoolExecutor.submit", "a thread", "thread"),
    ("psycopg", "connect", OWN_CONNECTION, "postgres"),
    ("psycopg2", "connect", OWN_CONNECTION, "postgres"),
)


def intercept(watch: Watch, stack: ExitStack) -> None:
    wrap(stack, CallableMixin, "__call__", partial(_mock, watch))
    for module, path, what, name in ENTRANCES:
        if module in sys.modules:
            *owners, last = path.split(".")
            owner = reduce(getattr, owners, sys.modules[module])
            wrap(stack, owner, last, partial(_named, watch, what, name))


def _named(watch: Watch, what: str, name: str, original: Any, /, *args: Any, **more: Any) -> Any:
    watch.meets_unseen(what, name)
    checks = what is OWN_CONNECTION and exposed()
    with shielded():
        if checks:  # the lab would not put it back, but it would run the code on it many times
            with closing(original(*args, **more)) as raw:
                [(database, folder, _)] = query_on(raw)(IDENTITY)
            permission.check_postgres(database, folder, watch)
        return original(*args, **more)


def _mock(watch: Watch, original: Callable[..., Any], mock: Any, /, *args: Any, **more: Any) -> Any:
    """It is not shielded, because it may be a spy around the app's own code."""
    if exposed():
        name = re.sub(r"[^\w.]", "", mock._extract_mock_name())
        what = f"what a mock does ({name}); wrap it in `sagalab.remote` if it stands for a service"
        watch.meets_unseen(what, f"mock:{name}")
    return original(mock, *args, **more)
