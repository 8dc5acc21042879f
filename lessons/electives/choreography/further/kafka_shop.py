"""The lab's shop with Kafka in place of Celery. Its databases and faults are still the lab's."""

from collections.abc import Callable
from functools import partial
from secrets import token_hex

from choreography.over_kafka import POLL_S, Listener, Topic
from choreography.services import SERVICES, Service
from confluent_kafka import Message

from workshop.kafka import topics
from workshop.lab.shop import Purchase, Shop

PATIENCE_S = 90

MakeListener = Callable[[Service, Topic], Listener]


class KafkaShop:
    """It never calls `shop.wait`, so beat does not tick and Celery carries nothing."""

    def __init__(self, shop: Shop, servers: str, partitions: int) -> None:
        self.shop, self.topic = shop, Topic(servers, f"order-events-{token_hex(4)}")
        topics.create(servers, self.topic.name, partitions)
        topics.create(servers, self.topic.dead_letters, 1)
        self._makers: dict[str, MakeListener] = {each.name: Listener for each in SERVICES}
        self._listeners: dict[str, Listener] = {}

    def listen_with(self, service: Service, make: MakeListener) -> None:
        """Deploy another consumer for this service. It goes on from the group's offsets."""
        self._stop(service)
        self._makers[service.name] = make

    def run_until(self, done: Callable[[], object], what: str) -> None:
        """The services take turns. One that crashes starts afresh."""

        def one_round() -> None:
            for service in SERVICES:
                if not self.shop.request(service.name, partial(self._turn, service)):
                    self._stop(service)

        repeat(one_round, done, what)

    def relay(self, service: Service) -> None:
        self.shop.do(lambda: service.relay(self.topic.publish))

    def records(self) -> list[Message]:
        return topics.records(self.topic.servers, self.topic.name)

    def dead_letters(self) -> list[Message]:
        return topics.records(self.topic.servers, self.topic.dead_letters)

    def partitions_of(self, order: Purchase) -> set[int | None]:
        key = str(order.id).encode()
        return {each.partition() for each in self.records() if each.key() == key}

    def close(self) -> None:
        for service in SERVICES:
            self._stop(service)

    def _turn(self, service: Service) -> bool:
        if service.name not in self._listeners:
            self._listeners[service.name] = self._makers[service.name](service, self.topic)
        with self.shop.app.app_context():
            service.relay(self.topic.publish)
            self._listeners[service.name].hear_one()
        return True

    def _stop(self, service: Service) -> None:
        if listener := self._listeners.pop(service.name, None):
            listener.close()


def repeat(poll: Callable[[], None], done: Callable[[], object], what: str) -> None:
    """The lab's clock stands still, so this counts polls, each of which waits when idle."""
    for _ in range(int(PATIENCE_S / POLL_S / len(SERVICES))):
        if done():
            return
        poll()
    raise AssertionError(what)
