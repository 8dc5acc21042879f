"""Each command of redis-py is a fault point. It lies below the client's own retries."""

import math
import pickle
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import redis
import redis.asyncio

from sagalab.runtime.watch import exposed, wrap
from sagalab.runtime.words import shortened
from sagalab.services.redis_copies import Copies, copying
from sagalab.services.stores import Command, Contents, Store, Stores

READS = {
    *("GET", "MGET", "GETRANGE", "GETBIT", "BITCOUNT", "STRLEN", "EXISTS", "TYPE", "TTL", "PTTL"),
    *("KEYS", "SCAN", "DBSIZE", "PING", "INFO", "TIME", "WATCH", "LLEN", "LINDEX", "LRANGE"),
    *("HGET", "HMGET", "HGETALL", "HEXISTS", "HKEYS", "HVALS", "HLEN", "HSCAN", "SCARD", "SSCAN"),
    *("SMEMBERS", "SISMEMBER", "ZCARD", "ZCOUNT", "ZSCORE", "ZRANK", "ZRANGE", "ZREVRANGE"),
    *("ZRANGEBYSCORE", "ZREVRANGEBYSCORE", "ZSCAN", "XLEN", "XRANGE", "XREAD"),
}
POPS = ("BLPOP", "BRPOP", "BZPOPMIN", "BZPOPMAX")  # their keys, and then a timeout
MOVES = ("BLMOVE", "BRPOPLPUSH")  # one key to wait for, and a timeout at the end
POLL_S = 0.1
OWN_CONNECTION = (
    "This Redis client was connected before the search, and keeps that one connection. "
    "Make it in `given`, or without `single_connection_client`."
)


def keep(stores: Stores, stack: ExitStack) -> None:
    Copies(stores.watch, stack)
    for module, run in ((redis.client, Command.run), (redis.asyncio.client, Command.run_async)):
        wrap(stack, module.Redis, "_send_command_parse_response", partial(_one, stores, run))
        for name in ("_execute_transaction", "_execute_pipeline"):
            wrap(stack, module.Pipeline, name, partial(_many, stores, run))


def _one(
    stores: Stores,
    run: Any,
    original: Any,
    client: Any,
    connection: Any,
    /,
    *args: Any,
    **more: Any,
) -> Any:
    send = partial(original, client, connection, *args, **more)
    if copying.get():
        return send()
    store = _store(stores, connection)
    verb, words = str(args[0]).upper(), args[2:]
    if not exposed() or verb.startswith(("SCRIPT", "UNWATCH")):
        return send()
    if verb == "EVALSHA" and str(words[0]).encode() not in connection._server.script_cache:
        return send()  # it is refused, and the client then loads the script
    if verb in POPS + MOVES and run is Command.run:
        keys = words[:-1] if verb in POPS else words[:1]
        if not _wait_for(partial(_any_exists, client, keys), float(words[-1])):
            return None
    if verb.startswith("EVAL"):
        words = words[2 : 2 + int(words[1])]  # its keys say more than its text
    return run(_command(verb.lower(), words, verb in READS), store, send)


def _many(
    stores: Stores, run: Any, original: Any, pipeline: Any, connection: Any, queued: Any, *rest: Any
) -> Any:
    store, send = _store(stores, connection), partial(original, pipeline, connection, queued, *rest)
    if not exposed():
        return send()
    words = [" ".join(map(str, args[:2])) for args, _ in queued]
    reads = all(str(args[0]).upper() in READS for args, _ in queued)
    return run(_command("pipeline", words, reads), store, send)


def _command(verb: str, words: Any, reads: bool) -> Command:
    arguments = f"({shortened(', '.join(map(repr, words)), 70)})"
    refused = partial(redis.ConnectionError, "Connection refused.")
    timed_out = partial(redis.TimeoutError, "Timeout reading from socket")
    sent = {"command": (verb, *words)}
    name = f"redis.{verb}"
    return Command("Redis server", name, arguments, refused, timed_out, reads=reads, sent=sent)


def _any_exists(client: Any, keys: Any) -> bool:
    return bool(client.exists(*keys))


def _wait_for(ready: Callable[[], bool], timeout_s: float) -> bool:
    """The server would wait by the real clock, and with every other process standing still."""
    start = time.time()
    while not ready():
        if (waited := time.time() - start) >= (timeout_s or math.inf):
            return False
        time.sleep(min(max(POLL_S, waited / 20), 600, (timeout_s or math.inf) - waited + 1e-3))
    return True


def _store(stores: Stores, connection: Any) -> Store:
    """Every connection leads to a fakeredis server by now: the test's own, or a copy."""
    if not (server := getattr(connection, "_server", None)):
        stores.watch.stop(OWN_CONNECTION)
    return stores.meet(server, partial(_save, server), partial(_load, server))


def _save(server: Any) -> Contents:
    return {
        (number, key): (pickle.dumps(item), item.expireat)
        for number, database in server.dbs.items()
        for key, item in database._dict.items()
    }


def _load(server: Any, contents: Any) -> None:
    for database in server.dbs.values():
        database._dict.clear()
    for (number, key), (item, _) in contents.items():
        server.dbs[number][key] = pickle.loads(item)
