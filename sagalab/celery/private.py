"""Every name that the lab uses and that Celery, Kombu or Billiard does not promise to keep.

A new release of Celery can break the lab only here, or by behaving differently, which the
conformance suite would show.
"""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from time import monotonic
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import celery.result
import kombu.utils.functional
from billiard.einfo import ExceptionInfo
from celery import Celery, _state
from celery.app.amqp import AMQP
from celery.app.trace import build_tracer
from celery.worker import control, state
from celery.worker.request import Request
from kombu import Connection
from kombu.pools import ProducerPool
from kombu.utils.imports import symbol_by_name
from kombu.utils.uuid import uuid

from sagalab.runtime.watch import replace

HOSTNAME = "lab"
POOL_SIZE = 100  # each stalled process may keep one connection

_app_state: Any = _state
_worker_state: Any = state
_in_a_worker: ContextVar[bool] = ContextVar("in a worker", default=False)


# The app


def make_current(app: Celery, stack: ExitStack) -> None:
    """Until the stack closes, `shared_task` and `signature` mean this app."""
    stack.callback(_app_state.set_default_app, _app_state.default_app)
    stack.callback(_app_state._set_current_app, _app_state._tls.current_app)
    app.set_default()
    app.set_current()
    # Celery keeps this in a global, which the lab's web requests would share with its workers.
    replace(stack, celery.result, "task_join_will_block", _in_a_worker.get)
    replace(stack, celery.result, "_set_task_join_will_block", _in_a_worker.set)
    stack.callback(forget_finished_tasks)
    replace(stack, kombu.utils.functional, "sleep", lambda seconds: time.sleep(seconds))


def every_app() -> list[Celery]:
    return list(_app_state._get_active_apps())


def tasks_so_far(app: Celery) -> dict[str, Any]:
    """Unlike `app.tasks`, this does not finalize the app."""
    private: Any = app
    return dict(private._tasks)


def override(conf: Any, name: str, value: object, stack: ExitStack) -> None:
    """Under each of its spellings, or Django's CELERY_TASK_ALWAYS_EAGER would win."""
    for key in conf._to_keys(name):
        if key in conf.changes:
            stack.callback(conf.changes.__setitem__, key, conf.changes[key])
        else:
            stack.callback(conf.changes.pop, key, None)
        conf.changes[key] = value


def connect_every_app(connect: Callable[[], Connection], stack: ExitStack) -> None:
    connections = connect().Pool(POOL_SIZE)
    producers = ProducerPool(connections, limit=POOL_SIZE)
    replace(stack, Celery, "_connection", lambda *_, **__: connect())
    replace(stack, Celery, "pool", property(lambda _: connections))
    replace(stack, AMQP, "producer_pool", property(lambda _: producers))


def forget_cached_results(backend: Any) -> None:
    backend._cache.clear()


@contextmanager
def task_ids_from(next_id: Callable[[], str]) -> Iterator[None]:
    real, uuid.__defaults__ = uuid.__defaults__, (next_id,)
    try:
        yield
    finally:
        uuid.__defaults__ = real


def no_tracebacks() -> AbstractContextManager[object]:
    """Celery formats and copies the traceback of every retry, and no search reads them."""
    return patch.multiple(
        "billiard.einfo",
        traceback=SimpleNamespace(format_exception=lambda *_, **__: []),
        Traceback=lambda *_, **__: None,
    )


# A worker's child


def tracer(task: Any) -> Callable[[dict[str, Any]], tuple[Any, Any]]:
    """Runs the task on a request. It gives the child's report, and any state but success."""
    trace: Any = build_tracer(task.name, task, hostname=HOSTNAME, app=task.app)

    def run(request: dict[str, Any]) -> tuple[Any, Any]:
        _in_a_worker.set(True)  # so `result.get()` is refused, as it is in a real child
        traced = trace(request["id"], request["args"], request["kwargs"], request)
        return traced.retval, traced.info

    return run


# A worker's main process


def has_a_request_class_of_its_own(task: Any) -> bool:
    return symbol_by_name(task.Request) is not Request


class MainProcess:
    """Celery's own `Request` decides what follows each event, so each version acts as it does."""

    def __init__(
        self,
        task: Any,
        headers: dict[str, Any],
        body: Any,
        delivery: dict[str, Any],
        acknowledge: Callable[[bool], object],  # is told whether to requeue the message
    ) -> None:
        message = SimpleNamespace(headers=headers, delivery_info=delivery, properties={})
        self.request = symbol_by_name(task.Request)(
            message,
            on_ack=lambda *_: acknowledge(False),
            on_reject=lambda _log, _errors, requeue: acknowledge(bool(requeue)),
            hostname=HOSTNAME,
            app=task.app,
            task=task,
            body=body,
            decoded=True,
        )

    def discard(self) -> None:
        """The message has been revoked or has expired. Celery tells which."""
        try:
            _worker_state.revoked.add(self.request.id)
            self.request.revoked()
        finally:
            _worker_state.revoked.discard(self.request.id)

    def hear_from_the_child(self, failed: bool, report: Any) -> None:
        with self._started():
            self.request.on_success((failed, report, 0.0))

    def lose_the_child(self, error: Exception, hard_limit_s: float | None = None) -> None:
        """At a hard time limit the pool reports twice, so errbacks can fire twice."""
        with self._started():
            try:
                raise error
            except Exception:
                report = ExceptionInfo()
            try:
                self.request.on_failure(report)
            finally:
                if hard_limit_s:
                    self.request.on_timeout(soft=False, timeout=hard_limit_s)

    @contextmanager
    def _started(self) -> Iterator[None]:
        try:
            self.request.on_accepted(0, monotonic())
            yield
        finally:
            _worker_state.task_ready(self.request)


def store_as_revoked(app: Celery, ids: Collection[str]) -> None:
    """What a worker does on hearing `revoke`. The lab keeps the list of revoked ids itself."""
    commands: Any = control
    try:
        commands.revoke(SimpleNamespace(app=app), list(ids))
    finally:
        for each in ids:
            _worker_state.revoked.discard(each)


def forget_finished_tasks() -> None:
    """`worker_deduplicate_successful_tasks` goes by this list, and each run uses the same ids."""
    if _worker_state.successful_requests:
        _worker_state.successful_requests.clear()
