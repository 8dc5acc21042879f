"""`python -m app.forwarder`: with Debezium, it stands where the outbox's relay did.

Debezium copies each outbox row to a Kafka topic. The forwarder reads that topic, and hands each
message to Celery. It is the only process that needs the library `confluent-kafka`.
"""

import json
import logging
import signal
from threading import Event
from typing import Any

from celery import signature
from confluent_kafka import Consumer, KafkaException, Message, TopicPartition
from sqlalchemy import update
from sqlalchemy.exc import SQLAlchemyError

from app import create_app
from app.messaging.environment import forget_celery_variables
from app.messaging.kafka import leave
from app.messaging.unreadable import KEPT_CHARACTERS, UNREADABLE
from app.settings import PREFIX, BadSettings
from steps.clock import now
from steps.orders.models import OutboxRow, orders
from tasks import dead_letters, tracing
from tasks.envelope import printable
from tasks.unsendable import BROKER_ERRORS

TOPIC = "outbox.event.order"  # the event router names it after the column `aggregatetype`
CONSUMER = {
    "group.id": "sagashop-forwarder",
    "auto.offset.reset": "earliest",  # or a new group skips what came before it
    "enable.auto.offset.store": False,  # or an offset can be committed before its work is done
    "session.timeout.ms": 10_000,  # how soon a dead forwarder's partitions go to another
    "topic.metadata.refresh.interval.ms": 2000,  # the topic appears only with the first order
}
AGAIN_AFTER_S = 1

log = logging.getLogger("app.forwarder")


def run(servers: str, stopping: Event) -> None:
    consumer = Consumer(CONSUMER | {"bootstrap.servers": servers, "logger": log})
    try:
        consumer.subscribe([TOPIC])
        while not stopping.is_set():
            if (record := consumer.poll(0.5)) is not None and not _take(consumer, record):
                stopping.wait(AGAIN_AFTER_S)
    finally:
        leave(consumer)


def _take(consumer: Consumer, record: Message) -> bool:
    """Celery has the message before its offset is stored, so a crash can only repeat it."""
    if error := record.error():
        if error.fatal():
            raise KafkaException(error)
        log.warning("Kafka cannot be read just now: %s", error.str())
        return False
    try:
        forward(record)
    except (*BROKER_ERRORS, SQLAlchemyError) as outage:
        log.warning("a record must wait, and so must its partition: %r", outage)
        consumer.seek(TopicPartition(TOPIC, record.partition() or 0, record.offset() or 0))
        return False
    consumer.store_offsets(record)  # the client commits it within five seconds
    return True


def forward(record: Message) -> None:
    """Marking the row as sent keeps the purge, `/ops` and the alert `OutboxStuck` right."""
    headers = {name: _text(value) for name, value in dict(record.headers() or ()).items()}
    order_id, value = printable(_text(record.key())), _text(record.value())
    message: dict[str, Any] = {"task": UNREADABLE, "args": [value[:KEPT_CHARACTERS]]}
    with orders.begin() as session:
        if (row_id := headers.get("id", "")).isdecimal() and len(row_id) < 19:  # it fits a bigint
            row = update(OutboxRow).filter_by(id=int(row_id), order_id=order_id, sent_at=None)
            session.execute(row.values(sent_at=now()))
        try:
            message = {**json.loads(value)}
            with tracing.resumed(headers.get("traceparent")):
                signature(message).apply_async(retry=False)
        except BROKER_ERRORS:
            raise
        except Exception as error:  # trying again would hold up its partition for ever
            name = f"orders.kafka_record_{record.partition()}_{record.offset()}"
            dead_letters.park(session, order_id, name, message, f"unreadable: {error!r:.500}")


def _text(data: str | bytes | None) -> str:
    return data.decode(errors="replace") if isinstance(data, bytes) else data or ""


def main() -> None:
    forget_celery_variables()
    app = create_app(worker=True)
    if not (servers := app.extensions["settings"].kafka_servers):
        raise BadSettings(f"Set {PREFIX}KAFKA_SERVERS, for instance to localhost:9092.")
    stopping = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with app.app_context():
        run(servers, stopping)


if __name__ == "__main__":
    main()
