"""The shop on PostgreSQL with the reader as its only relay, and faults where it publishes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Self
from unittest.mock import patch

from change_data_capture import reader, slot
from change_data_capture.stream import Stream
from kombu import Producer
from kombu.exceptions import OperationalError
from kombu.utils.json import dumps

from app.checkout import place_order
from lessons.electives import postgres
from lessons.electives.real_shop import Crash, RealShop, one_mug
from workshop.servers import wait_until

MOST_ROUNDS = 8  # an order needs two or three, and each fault one more
SLOT = "FROM pg_replication_slots WHERE slot_name = %s"


def log_position(url: str) -> int:
    return int(postgres.query(url, "SELECT pg_current_wal_flush_lsn() - '0/0'")[0])


def write_megabytes(url: str, megabytes: int) -> None:
    """Ordinary traffic, which has nothing to do with the outbox."""
    postgres.query(url, "CREATE TABLE IF NOT EXISTS filler (line text)")
    lines = "SELECT repeat('x', 1024) FROM generate_series(1, %s)"
    postgres.query(url, f"INSERT INTO filler {lines}", 1024 * megabytes)


class WatchedStream(Stream):
    def __init__(self, shop: "StreamingShop") -> None:
        super().__init__(until=log_position(shop.url))
        self.shop = shop

    def confirm(self, position: int) -> None:
        """Waits for the server to take it in, so that a crash just after is always the same."""
        if self.shop.dead:
            raise Crash
        super().confirm(position)
        taken = f"SELECT 1 {SLOT} AND confirmed_flush_lsn - '0/0' >= %s"
        wait_until(lambda: postgres.query(self.shop.url, taken, slot.name(), position), "the slot")
        self.shop.tell("reader", "its position is confirmed", peer="postgres")


class StreamingShop(RealShop):
    def __init__(self, urls: Mapping[str, str]) -> None:
        super().__init__()
        self.url = urls["orders"]
        self.buyers: dict[str, str] = {}  # by order id
        self.published: list[str] = []  # each message's buyer
        self.faults: dict[int, Callable[[], None]] = {}  # by the number of the attempt to publish
        self.attempts, self.dead = 0, False

    def __enter__(self) -> Self:
        super().__enter__()
        slot.create()
        return self

    def __exit__(self, *_: object) -> None:
        postgres.release(self.url)
        postgres.query(self.url, f"DROP PUBLICATION {slot.PUBLICATION}")
        super().__exit__()

    def buy(self, buyer: str, card: str = "pm_card_visa") -> str:
        order_id = place_order(one_mug(card), buyer).order.id
        self.buyers[order_id] = buyer
        self.tell("web", f"{buyer}'s order and its outbox row commit", peer="postgres")
        return order_id

    def crash_before_publish(self, number: int) -> None:
        def die() -> None:
            self.tell("reader", "the reader crashes before it publishes", fault=True)
            self.dead = True
            raise Crash

        self.faults[self.attempts + number] = die

    def crash_after_publish(self, number: int) -> None:
        self.faults[self.attempts + number] = lambda: setattr(self, "dead", True)

    def refuse_publish(self, number: int) -> None:
        def refuse() -> None:
            self.tell("broker", "the broker is down for one publish", fault=True)
            raise OperationalError("the broker is down")

        self.faults[self.attempts + number] = refuse

    def read(self) -> bool:
        """Start a reader, and stop it when it has caught up. False if it found nothing to do."""
        self.tell("reader", "a reader starts")
        earlier, self.dead = self.attempts, False
        with (
            patch.object(Producer, "publish", self._watching(Producer.publish)),
            WatchedStream(self) as stream,
            suppress(Crash, OperationalError),
        ):
            reader.relay(stream)
        gone = f"SELECT 1 {SLOT} AND NOT active"
        wait_until(lambda: postgres.query(self.url, gone, slot.name()), "the reader to leave")
        if self.attempts == earlier:
            self.tell("postgres", "there is nothing to send", peer="reader")
        return self.attempts > earlier

    def settle(self) -> None:
        """The reader and the workers take turns, until neither has anything to do."""
        for _ in range(MOST_ROUNDS):
            if not self.read():
                assert not self.faults, "the reader published too little to meet its fault"
                return
            self.work()
        raise AssertionError("each new reader publishes the same rows again")

    def _watching(self, publish: Callable[..., Any]) -> Callable[..., Any]:
        def watched(producer: Producer, body: Any, *args: Any, **options: Any) -> Any:
            if self.dead:
                raise Crash
            self.attempts += 1
            if fault := self.faults.pop(self.attempts, None):
                fault()
            buyer = next(name for order, name in self.buyers.items() if order in dumps(body))
            self.published.append(buyer)
            self.tell("reader", f"{options['headers']['task']} for {buyer}", peer="broker")
            return publish(producer, body, *args, **options)

        return watched
