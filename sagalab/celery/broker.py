"""A Kombu transport into the lab's queue.

Eager mode would be simpler, but it has no queue in which to lose or repeat a message.
"""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from typing import Any

from kombu.exceptions import OperationalError
from kombu.transport import virtual

from sagalab.celery import private
from sagalab.faults import PUBLISH, Fault, Point, injected
from sagalab.runtime.execution import ask, epoch, now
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
        """The scheduler may stretch it."""
        return self.countdown_as_sent

    @cached_property
    def countdown_as_sent(self) -> float:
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


def sending(what: str) -> Point:
    faults = (Fault.CRASH, Fault.FAIL, Fault.OUTAGE, Fault.LOSE_REPLY)
    return Point("publish", "broker", f"sending {what}", frozenset([PUBLISH]), faults)


class Channel(virtual.Channel):
    def basic_publish(self, message: Any, exchange: str, routing_key: str, **_: Any) -> None:
        headers = dict(message["headers"])
        if "task" not in headers and exchange == EVENTS:
            return
        content = message["body"], message["content-type"], message["content-encoding"]
        sent = Message(routing_key, headers, *content, now())
        if names_a_time([sent.body]):
            ask("clock")
        if error := ask("publish", sending(sent.name), sent):
            raise injected(OperationalError(error))

    def waiting_in(self, queue: str) -> int:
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
        return self.channel.waiting_in(self.queue)

    def __getitem__(self, index: int) -> Any:
        return getattr(self, ("queue", "message_count", "consumer_count")[index])


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "lab"


def numbered_task_ids() -> AbstractContextManager[None]:
    """Celery's ids are counted, and marked so that the lab can tell them from the app's own."""
    numbers = count(1)
    return private.task_ids_from(lambda: f"{TASK_ID_MARK}-0000-4000-8000-{next(numbers):012x}")
