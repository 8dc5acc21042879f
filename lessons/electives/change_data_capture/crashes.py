"""Four crashes, for the reader and for Debezium. Each has its own slot, and both read every row.

The reader's crashes are staged in this process. Debezium's are real: Connect and Kafka are killed.
"""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import count

from confluent_kafka.admin import (  # type: ignore[attr-defined]  # public, but not in `__all__`
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
)

from lessons.electives import postgres
from lessons.electives.change_data_capture.harness import MOST_ROUNDS, StreamingShop, log_position
from lessons.electives.real_shop import running_app
from steps.orders.models import OutboxRow, orders
from workshop.kafka import topics
from workshop.kafka.servers import SLOT, Debezium, Kafka
from workshop.servers import PATIENCE_S, wait_until

TOPIC = "outbox.event.order"
SAVES_EVERY_S = 5  # offset.flush.interval.ms, in deploy/kafka/connect.properties
RECEIVED = """
    SELECT 1 FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid
    WHERE slot_name = %s AND sent_lsn - '0/0' >= %s
"""

Result = tuple[str, list[str], dict[str, list[str]]]  # the crash, its rows, what each published


def side_by_side(urls: Mapping[str, str], kafka: Kafka) -> Iterator[Result]:
    topics.create(kafka.address, TOPIC, partitions=1)
    with (
        running_app(urls, publish_after_commit=False, log_level="error"),
        StreamingShop(urls) as reader,
        Debezium(kafka, urls["orders"]) as debezium,
    ):
        both = Both(reader, debezium)
        both.wait_for_a_saved_position()  # without one, a restart would read the table instead

        reader.crash_before_publish(1)
        with kafka.down():
            both.commit("Ann")
            both.wait_until_debezium_has_it()
            time.sleep(SAVES_EVERY_S + 1)  # time enough to confirm it too soon
            debezium.crash()
        debezium.start()
        yield both.result("Killed with a row that it has received and not published", "Ann")

        reader.crash_before_publish(2)
        with both.large_records_refused():
            both.commit("Bob", "Cy", large="Cy")
            wait_until(debezium.failure, "Debezium to stop at the second row")
            debezium.crash()
        debezium.start()
        yield both.result("Killed between two rows of one transaction", "Bob", "Cy")

        reader.refuse_publish(1)
        with kafka.down():
            both.commit("Di")
            both.wait_until_debezium_has_it()
        both.commit("Ed")
        yield both.result("The broker is down for one row, and back for the next", "Di", "Ed")

        reader.crash_after_publish(1)
        both.wait_for_a_saved_position()  # so that the next one is some seconds away
        both.commit("Flo")
        wait_until(lambda: "Flo" in both.in_kafka(), "Debezium to publish")
        debezium.restart()
        yield both.result("Killed after it has published a row, and before it confirms", "Flo")


class Both:
    def __init__(self, reader: StreamingShop, debezium: Debezium) -> None:
        self.reader, self.debezium, self.servers = reader, debezium, debezium.kafka.address
        self.markers = (f"marker {number}" for number in count())

    def commit(self, *names: str, large: str = "") -> None:
        """One transaction, with a row for each name."""
        with orders.begin() as session:
            for name in names:
                self.reader.buyers[f"<{name}>"] = name
                arguments = [f"<{name}>", "." * 50_000 if name == large else ""]
                message = self.reader.celery.signature("orders.note", args=arguments)
                session.add(OutboxRow(order_id=name, payload=message))
                session.flush()

    def result(self, crash: str, *names: str) -> Result:
        """Rows come in commit order, so once a later one is in Kafka, Debezium is done."""
        for _ in range(MOST_ROUNDS):
            if not self.reader.read():
                break
        self.reader.faults.clear()
        self.commit(marker := next(self.markers))
        self.reader.read()
        wait_until(lambda: marker in self.in_kafka(), "Debezium to catch up")
        published = {"your reader": self.reader.published, "Debezium": self.in_kafka()}
        ours = {who: [each for each in sent if each in names] for who, sent in published.items()}
        return crash, list(names), ours

    def in_kafka(self) -> list[str]:
        messages = [json.loads(each.value() or "") for each in topics.records(self.servers, TOPIC)]
        return [message["args"][0].strip("<>") for message in messages]

    def wait_until_debezium_has_it(self) -> None:
        url, position = self.reader.url, log_position(self.reader.url)
        wait_until(lambda: postgres.query(url, RECEIVED, SLOT, position), "Debezium to receive it")

    def wait_for_a_saved_position(self) -> None:
        file, since = self.debezium.folder / "connect.offsets", time.time()
        wait_until(lambda: file.exists() and file.stat().st_mtime > since, "Connect to save")

    @contextmanager
    def large_records_refused(self) -> Iterator[None]:
        self._limit_records_to(20_000)
        yield
        self._limit_records_to(1_000_000)

    def _limit_records_to(self, size: int) -> None:
        admin = AdminClient({"bootstrap.servers": self.servers})
        limit = ConfigEntry(
            "max.message.bytes", str(size), incremental_operation=AlterConfigOpType.SET
        )
        topic = ConfigResource("topic", TOPIC, incremental_configs=[limit])
        admin.incremental_alter_configs([topic])[topic].result(PATIENCE_S)
