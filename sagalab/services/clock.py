"""`time.monotonic` and asyncio's timers, taken from the lab's clock inside a process."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from weakref import WeakSet

from sagalab.runtime.execution import alive, in_process, now
from sagalab.runtime.watch import wrap

REAL_WAIT_S = 1.0  # for a socket or a thread, before the lab's clock jumps to the next timer
INSTANT_S = 1e-6  # more than a float loses

_with_threads: WeakSet[Any] = WeakSet()


def follow(stack: ExitStack) -> None:
    start = time.monotonic()
    wrap(stack, time, "monotonic", lambda real: start + now() if in_process() else real())
    wrap(stack, asyncio.BaseEventLoop, "_run_once", _run_once)
    wrap(stack, asyncio.BaseEventLoop, "run_in_executor", _run_in_executor)


def _run_once(original: Callable[[Any], None], loop: Any) -> None:
    """An event loop with nothing to do sleeps until its next timer, as `time.sleep` would."""
    timers = [each.when() for each in loop._scheduled if not each.cancelled()]
    if in_process() and timers and not (loop._ready or loop._stopping):
        wait = min(timers) - loop.time()
        if wait > 0 and not _hears_something(loop, min(wait, REAL_WAIT_S)):
            time.sleep(wait + INSTANT_S)
    original(loop)


def _hears_something(loop: Any, patience_s: float) -> bool:
    """Each loop listens to one socket of its own. Windows' does not say what it listens to."""
    selector = loop._selector
    listens = not hasattr(selector, "get_map") or len(selector.get_map()) > 1
    events = selector.select(patience_s if listens or loop in _with_threads else 0)
    return bool(events or loop._ready)


def _run_in_executor(original: Any, loop: Any, executor: Any, function: Any, *args: Any) -> Any:
    """`asyncio.to_thread` runs in the process's own thread, where faults can hit it."""
    if executor or not (in_process() and alive()):
        _with_threads.add(loop)
        return original(loop, executor, function, *args)
    future = loop.create_future()
    running = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        future.set_result(function(*args))
    except Exception as error:
        future.set_exception(error)
    finally:
        asyncio._set_running_loop(running)
    return future
