"""Celery, cut off from its broker and its result server, whatever its settings name."""

import warnings
from contextlib import ExitStack
from functools import partial
from typing import Any

from celery import Celery
from celery.app.amqp import AMQP
from celery.app.control import Control
from celery.backends.base import DisabledBackend
from kombu import Connection
from kombu.pools import ProducerPool

from sagalab.celery.broker import Message, Transport, Worker
from sagalab.celery.results import Results
from sagalab.runtime.execution import Work, ask, in_process
from sagalab.runtime.watch import Watch, replace

SETTINGS = {
    "task_always_eager": False,
    "task_protocol": 2,
    "task_publish_retry": False,  # a publish that fails here has outlasted those retries
}
POOL_SIZE = 100  # each stalled process may keep one connection


class AppWorker(Worker):
    def __init__(self, celery: Celery, watch: Watch) -> None:
        super().__init__(celery)
        self.watch = watch

    def work(self, message: Message, redelivered: bool) -> Work:
        """The story goes by the names of tasks. With no key, each run draws its own numbers."""
        if message.task not in self.celery.tasks:
            self.watch.cannot_see(f"who takes {message.task}, which is no task of this Celery app")
        return super().work(message, redelivered)._replace(actor=message.name, key=None, subject="")

    def mourning(self, message: Message) -> Work | None:
        work = super().mourning(message)
        return work and work._replace(actor=message.name, key=None, subject="")


def rewire(celery: Any, results: Results, watch: Watch, stack: ExitStack) -> None:
    """This holds for every Celery app, since code may also send through `current_app`."""
    _connect_to_the_lab(stack)
    stack.enter_context(warnings.catch_warnings())  # Celery 5.4 warns if a callback's publish fails
    warnings.filterwarnings("ignore", "Exception raised outside body")
    replace(stack, Control, "broadcast", partial(_broadcast, watch))
    for name, value in SETTINGS.items():
        _override(celery.conf, name, value, stack)
    keeps_results = celery.backend_cls or celery.conf.result_backend not in (None, "", "disabled")
    backend = results if keeps_results else DisabledBackend(celery)
    replace(stack, Celery, "backend", property(lambda _: backend))
    celery.loader.import_default_modules()  # as a worker does, for `autodiscover_tasks`
    celery.finalize(auto=True)


def _connect_to_the_lab(stack: ExitStack) -> None:
    def connect(*_: object, **__: object) -> Connection:
        return Connection("memory://lab", transport=Transport)

    connections = connect().Pool(POOL_SIZE)
    producers = ProducerPool(connections, limit=POOL_SIZE)
    replace(stack, Celery, "_connection", connect)
    replace(stack, Celery, "pool", property(lambda _: connections))
    replace(stack, AMQP, "producer_pool", property(lambda _: producers))


def _override(conf: Any, name: str, value: object, stack: ExitStack) -> None:
    """Under each of its spellings, or Django's CELERY_TASK_ALWAYS_EAGER would win."""
    for key in conf._to_keys(name):
        if key in conf.changes:
            stack.callback(conf.changes.__setitem__, key, conf.changes[key])
        else:
            stack.callback(conf.changes.pop, key, None)
        conf.changes[key] = value


def _broadcast(watch: Watch, command: str, *_: object, **__: object) -> list[Any]:
    watch.cannot_see(f"Celery's `{command}` command, which no worker here obeys")
    if in_process():
        ask("touch")
    return []
