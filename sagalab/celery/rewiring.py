"""Celery, cut off from its broker and its result server, whatever its settings name."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from celery import Celery
from celery.app.control import Control
from celery.backends.base import DisabledBackend
from kombu import Connection, Producer
from kombu.exceptions import OperationalError

from sagalab.celery import private
from sagalab.celery.broker import Message, Transport, sending
from sagalab.celery.results import Results
from sagalab.celery.worker import Worker
from sagalab.faults import injected
from sagalab.runtime.execution import Work, ask, in_process
from sagalab.runtime.watch import Watch, replace

SETTINGS = {
    "task_always_eager": False,
    "task_protocol": 2,
    "task_publish_retry": False,  # a publish that fails here has outlasted those retries
}


class AppWorker(Worker):
    def __init__(self, celery: Celery, watch: Watch) -> None:
        super().__init__(celery)
        self.watch = watch

    def work(self, message: Message, redelivered: bool) -> Work:
        if message.task not in self.celery.tasks:
            what = f"who takes {message.task}, which is no task of this Celery app"
            self.watch.cannot_see(what, f"task:{message.name}")
        return super().work(message, redelivered)

    def _as_work(self, message: Message, what: str, run: Callable[[], object]) -> Work:
        """The story goes by the names of tasks. With no key, each run draws its own numbers."""
        return Work(message.name, message.name, run)


def rewire(celery: Any, results: Results, watch: Watch, stack: ExitStack) -> None:
    """This holds for every Celery app, since code may also send through `current_app`."""
    private.connect_every_app(partial(Connection, "memory://lab", transport=Transport), stack)
    stack.enter_context(warnings.catch_warnings())  # Celery 5.4 warns if a callback's publish fails
    warnings.filterwarnings("ignore", "Exception raised outside body")
    replace(stack, Producer, "maybe_declare", lambda *_, **__: None)  # every queue exists here
    replace(stack, Control, "broadcast", partial(_broadcast, celery, watch))
    for name, value in SETTINGS.items():
        private.override(celery.conf, name, value, stack)
    keeps_results = celery.backend_cls or celery.conf.result_backend not in (None, "", "disabled")
    backend = results if keeps_results else DisabledBackend(celery)
    replace(stack, Celery, "backend", property(lambda _: backend))
    celery.loader.import_default_modules()  # as a worker does, for `autodiscover_tasks`
    celery.finalize(auto=True)


def _broadcast(
    celery: Celery, watch: Watch, command: str, arguments: Any = None, *_: object, **__: object
) -> list[Any]:
    if command == "revoke":
        _revoke(celery, arguments["task_id"], bool(arguments.get("terminate")))
    else:
        watch.cannot_see(f"Celery's `{command}` command, which no worker here obeys", command)
        if in_process():
            ask("touch")
    return []


def _revoke(celery: Celery, given: Any, terminate: bool) -> None:
    ids = (given,) if isinstance(given, str) else tuple(given)
    store = partial(private.store_as_revoked, celery, ids)
    if error := ask("revoke", sending("revoke"), ids, terminate, store):
        raise injected(OperationalError(error))
