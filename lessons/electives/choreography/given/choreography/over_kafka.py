"""The same events over Kafka. All go to one topic, and each service reads it at its own pace."""

import logging
import random
import time
from dataclasses import dataclass
from typing import Any

import choreography.reactions  # noqa: F401  (importing it subscribes the services)
from choreography.events import Event
from choreography.services import Service
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from pydantic import ValidationError

from app.messaging.kafka import leave
from steps.outcomes import PermanentError
from tasks.dead_letters import alerts
from tasks.retries import FIRST_WAIT_S, TRIES

POLL_S = 0.1

log = logging.getLogger(__name__)


@dataclass
class Topic:
    servers: str
    name: str = "order-events"
    patience_s: float = 60

    def __post_init__(self) -> None:
        self.dead_letters = f"{self.name}.dead"
        self._producer = Producer(
            {
                "bootstrap.servers": self.servers,
                "acks": "all",  # every in-sync replica has the record, not only the leader
                "enable.idempotence": True,  # the producer's own retries add no copies
                "delivery.timeout.ms": int(self.patience_s * 1000),
                "logger": log,
            }
        )

    def publish(self, event: Event) -> None:
        """The key picks the partition, so one order's events are read in the order written."""
        self.write(self.name, event.order.id.encode(), event.model_dump_json().encode())

    def write(self, topic: str, key: bytes | None, value: bytes | None, **headers: str) -> None:
        """`produce` only fills a buffer. Whether Kafka took the record is in the report."""
        reports: list[KafkaError | None] = []
        self._producer.produce(
            topic,
            key=key,
            value=value,
            headers=[(name, text.encode()) for name, text in headers.items()],
            on_delivery=lambda error, _: reports.append(error),
        )
        self._producer.flush()
        if (error := reports[0]) is not None:
            raise KafkaException(error)


class Listener:
    """One service's consumer. If `hear_one` raises, close it: the next one reads that again."""

    def __init__(
        self, service: Service, topic: Topic, settings: dict[str, Any] | None = None
    ) -> None:
        self.service, self.topic = service, topic
        self._consumer = Consumer(
            {
                "bootstrap.servers": topic.servers,
                "group.id": f"{topic.name}.{service.name}",  # each group gets every event
                "auto.offset.reset": "earliest",  # or a new group skips what came before it
                "enable.auto.commit": False,  # or an offset can be saved before its work is
                "session.timeout.ms": 10_000,  # how soon a dead member's partitions move on
                **(settings or {}),
            }
        )
        self._consumer.subscribe([topic.name])

    def hear_one(self) -> None:
        """The database commits first and the offset second: twice, rather than never."""
        message = self._consumer.poll(POLL_S)
        if message is None:
            return
        if error := message.error():
            if error.fatal():
                raise KafkaException(error)
            log.warning("%s cannot read just now: %s", self.service.name, error)
            return
        try:
            self._insist(Event.model_validate_json(message.value() or b""))
        except Exception as cause:
            self._park(message, cause)
        try:
            self._consumer.commit(message=message, asynchronous=False)
        except KafkaException as cause:  # during a rebalance, say
            log.warning("%s may hear an event again: %s", self.service.name, cause)

    def close(self) -> None:
        leave(self._consumer)

    def _insist(self, event: Event) -> None:
        """A partition is read in order, so everything behind this event waits with it."""
        for tried in range(TRIES - 1):
            try:
                return self.service.handle(event)
            except (PermanentError, ValidationError):
                raise
            except Exception:
                time.sleep(FIRST_WAIT_S * 2**tried * random.uniform(0.5, 1))
        return self.service.handle(event)

    def _park(self, message: Message, cause: Exception) -> None:
        letter = message.key(), message.value()
        why = repr(cause)[:1000]
        self.topic.write(self.topic.dead_letters, *letter, service=self.service.name, cause=why)
        alerts.error("%s parked an event for order %r: %s", self.service.name, message.key(), why)
