"""Making and reading whole topics, for the tests and the electives."""

from secrets import token_hex

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from workshop.servers import PATIENCE_S


def create(servers: str, topic: str, partitions: int) -> None:
    admin = AdminClient({"bootstrap.servers": servers})
    admin.create_topics([NewTopic(topic, partitions)])[topic].result(PATIENCE_S)


def records(servers: str, topic: str) -> list[Message]:
    """All that a topic holds, in the order in which one consumer receives it."""
    settings = {"group.id": token_hex(4), "enable.partition.eof": True, "fetch.wait.max.ms": 10}
    with Consumer(
        {"bootstrap.servers": servers, "enable.auto.commit": False, **settings}
    ) as reader:
        unread = set(reader.list_topics(topic, PATIENCE_S).topics[topic].partitions)
        reader.assign([TopicPartition(topic, number, 0) for number in unread])
        found = []
        while unread:
            if (record := reader.poll(PATIENCE_S)) is None:
                raise TimeoutError(f"waited {PATIENCE_S} s for the end of {topic}")
            if not (error := record.error()):
                found.append(record)
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard(record.partition() or 0)
        return found
