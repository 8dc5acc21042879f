"""A Kombu transport into the lab's queue, and a worker that runs Celery's own tracer.

Eager mode would be simpler, but it has no queue in which to lose or repeat a message.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import count
from typing import Any

from billiard.exceptions import WorkerLostError
from celery import Celery, states
from celery.app.task import Context
from celery.app.trace import build_tracer
from kombu.compression import decompress
from kombu.exceptions import OperationalError
from kombu.serialization import loads, prepare_accept_content
from kombu.transport import virtual
from kombu.utils.uuid import uuid

from sagalab.faults import PUBLISH, Fault, Point, injected
from sagalab.runtime.errors import keep
from sagalab.runtime.errors import summary as summary
from sagalab.runtime.execution import Work, ask, epoch, now
from sagalab.runtime.moments import names_a_time

EVENTS = "celeryev"  # the exchange for monitors such as Flower
TASK_ID_MARK = "1ab00000"
PASSING_IDS = re.compile(rf'{TASK_ID_MARK}[-0-9a-f]{{28}}|"reply_to": "[^"]*"')
UNSHAPING_HEADERS = ("origin", "argsrepr", "kwargsrepr", "eta", "expires", "parent_id", "root_id")


@dataclass(eq=False)
class Message:
    queue: str
    headers: dict[str, Any]
    body: str | bytes
    content_type: str
    content_encoding: str
    sent_at: float

    @cached_property
    def task(self) -> str:
        return str(self.headers.get("task", "a message"))

    @cached_property
    def name(self) -> str:
        return self.task.rpartition(".")[2]

    @cached_property
    def key(self) -> str:
        """All that shapes what its task does, and nothing that is new each time that it is sent."""
        headers = [item for item in self.headers.items() if item[0] not in UNSHAPING_HEADERS]
        return PASSING_IDS.sub("", f"{self.queue} {headers} {self.body!s}")

    @cached_property
    def subject(self) -> str:
        found = re.match(r'\[\[\{"id": "(\w+)"', str(self.body))
        return found[1] if found else ""

    @cached_property
    def countdown(self) -> float:
        return self._from_sending("eta", 0)

    @cached_property
    def lifetime(self) -> float:
        return self._from_sending("expires", float("inf"))

    def _from_sending(self, header: str, default: float) -> float:
        if not (text := self.headers.get(header)):
            return default
        moment = datetime.fromisoformat(text)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return round(moment.timestamp() - epoch() - self.sent_at, 3)


class Channel(virtual.Channel):
    def basic_publish(self, message: Any, exchange: str, routing_key: str, **_: Any) -> None:
        headers = dict(message["headers"])
        if "task" not in headers and exchange == EVENTS:
            return
        content = message["body"], message["content-type"], message["content-encoding"]
        sent = Message(routing_key, headers, *content, now())
        if names_a_time([sent.body]):
            ask("clock")
        faults = (Fault.CRASH, Fault.FAIL, Fault.OUTAGE, Fault.LOSE_REPLY)
        point = Point("publish", "broker", f"sending {sent.name}", frozenset([PUBLISH]), faults)
        if error := ask("publish", point, sent):
            raise injected(OperationalError(error))

    def _size(self, queue: str) -> int:
        size: int | None = ask("backlog", queue)
        if size is None:
            raise injected(OperationalError("the broker is down"))
        return size

    def queue_declare(self, queue: str | None = None, passive: bool = False, **_: Any) -> Any:
        return _Declared(self, str(queue))

    def exchange_declare(self, *_: Any, **__: Any) -> None:
        """A message goes to the queue that its routing key names."""

    queue_bind = exchange_declare


@dataclass
class _Declared:
    """Celery declares a queue only the first time, so the count is taken only if it is read."""

    channel: Channel
    queue: str
    consumer_count = 0

    @property
    def message_count(self) -> int:
        return self.channel._size(self.queue)

    def __getitem__(self, index: int) -> Any:
        return getattr(self, ("queue", "message_count", "consumer_count")[index])


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "lab"


class Worker:
    """Runs messages as a worker would, by the settings of the code under test."""

    def __init__(self, celery: Celery) -> None:
        self.celery: Any = celery
        self.tracers: dict[str, Any] = {}

    def work(self, message: Message, redelivered: bool) -> Work:
        """Its result is True if the task asked for the message to be requeued."""
        run = partial(self._run, message, redelivered)
        key = f"{redelivered} {message.key}"
        return Work(message.queue, message.name, run, key, message.subject)

    def survives_a_crash(self, message: Message) -> bool:
        task = self.celery.tasks.get(message.task)
        return bool(task and task.acks_late and task.reject_on_worker_lost)

    def mourning(self, message: Message) -> Work | None:
        """With late acks alone, the pool acknowledges a dead child's task, and calls it failed."""
        task = self.celery.tasks.get(message.task)

        def run() -> None:
            request = Context(self._request(message, False))
            error = WorkerLostError("its worker died")
            task.backend.mark_as_failure(request.id, error, request=request)

        work = Work(message.queue, message.name, run, f"lost {message.key}", message.subject)
        return work if task and task.acks_late else None

    def _run(self, message: Message, redelivered: bool) -> bool:
        if names_a_time([message.body]):
            ask("clock")
        if not (task := self.celery.tasks.get(message.task)):
            ask("note", f"no task is called {message.task}, so the message is dropped")
            return False
        if task.name not in self.tracers:
            self.tracers[task.name] = build_tracer(task.name, task, hostname="lab", app=self.celery)
        request = self._request(message, redelivered)
        trace = self.tracers[task.name]
        outcome = trace(request["id"], request["args"], request["kwargs"], request).info
        state = outcome and outcome.state
        if state == states.RETRY:
            cause = f" ({summary(outcome.retval.exc)})" if outcome.retval.exc else ""
            ask("note", f"{message.name} will be tried again{cause}")
            keep(outcome.retval.exc)
        elif state == states.FAILURE:
            ask("note", f"{message.name} failed ({summary(outcome.retval)})")
            keep(outcome.retval)
        elif state == states.IGNORED and type(outcome.retval.__cause__).__module__ == "builtins":
            keep(outcome.retval.__cause__)  # such as a TypeError that was taken for a bad message
        return bool(state == states.REJECTED and outcome.retval.requeue and task.acks_late)

    def _request(self, message: Message, redelivered: bool) -> dict[str, Any]:
        accept = prepare_accept_content(self.celery.conf.accept_content)
        packing = message.headers.get("compression")
        body: Any = decompress(message.body, packing) if packing else message.body  # type: ignore[arg-type]
        args, kwargs, canvas = loads(
            body, message.content_type, message.content_encoding, accept=accept
        )
        delivery = {"exchange": "", "routing_key": message.queue, "redelivered": redelivered}
        given = {"args": args, "kwargs": kwargs, "hostname": "lab", "delivery_info": delivery}
        return message.headers | given | dict(canvas or {})


@contextmanager
def numbered_task_ids() -> Iterator[None]:
    """Celery's ids are counted, and marked so that the lab can tell them from the app's own."""
    numbers = count(1)

    def next_id() -> str:
        return f"{TASK_ID_MARK}-0000-4000-8000-{next(numbers):012x}"

    real, uuid.__defaults__ = uuid.__defaults__, (next_id,)
    try:
        yield
    finally:
        uuid.__defaults__ = real
