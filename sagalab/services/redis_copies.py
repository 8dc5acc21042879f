"""A real Redis is never written to. During a search, its clients talk to a copy in memory.

The server may hold other clients' keys, and it would expire a lock by the real clock.
"""

from contextlib import ExitStack
from contextvars import ContextVar
from functools import partial
from typing import Any

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

from sagalab.runtime.execution import epoch, outside
from sagalab.runtime.watch import Watch, wrap
from sagalab.services.machine import is_local

MOST_KEYS = 10_000
PATIENCE_S = 5
ADDRESS = ("host", "port", "db", "username", "password", "credential_provider")
SHAPING = ("encoding", "encoding_errors", "decode_responses", "protocol")
RETRYING = ("retry", "retry_on_error", "retry_on_timeout")

copying = ContextVar("copying", default=False)  # the lab itself is talking to Redis


class Copies:
    def __init__(self, watch: Watch, stack: ExitStack) -> None:
        self.watch = watch
        self.servers: dict[object, Any] = {}  # by address, and by the server's own id
        self.pools: dict[int, tuple[Any, Any]] = {}  # the app's, and the one that stands for it
        for module in (redis, redis.asyncio):
            for owner in (module.ConnectionPool, module.BlockingConnectionPool):
                for name in {"get_connection", "release"} & vars(owner).keys():
                    wrap(stack, owner, name, partial(self._redirected, name))

    def _redirected(self, name: str, original: Any, pool: Any, /, *args: Any, **more: Any) -> Any:
        is_fake = pool.connection_class.__module__.startswith("fakeredis")
        if is_fake or copying.get() or (name == "release" and not hasattr(args[0], "_server")):
            return original(pool, *args, **more)
        if id(pool) not in self.pools:
            self.pools[id(pool)] = pool, outside(partial(self._pool_like, pool))
        return getattr(self.pools[id(pool)][1], name)(*args, **more)

    def _pool_like(self, pool: Any) -> Any:
        import fakeredis  # it imports redis, and this module may be running inside that import

        copying.set(True)
        given = pool.connection_kwargs
        is_async = isinstance(pool, redis.asyncio.ConnectionPool)
        client: Any = fakeredis.FakeAsyncRedis if is_async else fakeredis.FakeRedis
        options = {name: given[name] for name in SHAPING if name in given}
        copy = client(server=self._server(pool), **options).connection_pool
        copy.connection_kwargs |= {name: given[name] for name in RETRYING if name in given}
        return copy

    def _server(self, pool: Any) -> Any:
        import fakeredis

        given = pool.connection_kwargs
        number = int(given.get("db") or 0)
        place = given.get("path") or f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"
        name = f"The Redis at {place}, database {number},"
        if "service_name" in vars(pool) or not is_local(given.get("host")):
            name = f"The Redis {pool.service_name}" if "service_name" in vars(pool) else name
            self.watch.stop(f"{name} is not plainly a test's. Use fakeredis, or a local server.")
        if name not in self.servers:
            with _client(pool) as real:
                try:
                    identity = real.info("server").get("run_id", place), number
                except redis.AuthenticationError:
                    raise
                except redis.ConnectionError:  # nothing is running there, so the copy starts empty
                    identity, real = (place, number), None
                if identity not in self.servers:
                    server = fakeredis.FakeServer()
                    if real:
                        self._fill(server, real, name)
                    self.servers[identity] = server
            self.servers[name] = self.servers[identity]
        return self.servers[name]

    def _fill(self, server: Any, real: Any, name: str) -> None:
        import fakeredis

        copy, database = fakeredis.FakeRedis(server=server), server.dbs[0]
        if (size := real.dbsize()) > MOST_KEYS:
            self.watch.stop(f"{name} is not plainly a test's, since it holds {size:,} keys.")
        for key in real.scan_iter(count=1000):
            match real.type(key).decode():
                case "string":
                    copy.set(key, real.get(key) or b"")
                case "list":
                    copy.rpush(key, *real.lrange(key, 0, -1))
                case "set":
                    copy.sadd(key, *real.smembers(key))
                case "hash":
                    copy.hset(key, mapping=real.hgetall(key))
                case "zset":
                    copy.zadd(key, dict(real.zrange(key, 0, -1, withscores=True)))
                case "none":  # it has just expired
                    continue
                case kind:
                    what = f"a {kind} that Redis held before the search; make it in `given`"
                    self.watch.cannot_see(what, f"redis-{kind}")
            if (left_ms := real.pttl(key)) > 0 and (item := database.get(key)):
                item.expireat = epoch() + left_ms / 1000  # the lab's clock may be past it by now
                database[key] = item


def _client(pool: Any) -> Any:
    """A plain blocking client of the same server."""
    given = pool.connection_kwargs
    options = {name: value for name, value in given.items() if name in ADDRESS or "ssl_" in name}
    return redis.Redis(
        unix_socket_path=given.get("path"),
        ssl="SSL" in pool.connection_class.__name__,
        socket_timeout=PATIENCE_S,
        retry=Retry(NoBackoff(), 0),
        **options,
    )
