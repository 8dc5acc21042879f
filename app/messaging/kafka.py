"""Closing a Kafka consumer without the risk of waiting for ever."""

from confluent_kafka import Consumer


def leave(consumer: Consumer) -> None:
    """`close` alone can hang, if a rebalance is waiting and the group has dropped this member.

    The client then shuts down the part that would answer the rebalance (librdkafka 2.16). Polling
    answers it first. A record that arrives meanwhile is not worked on, so its offset must not be
    stored automatically.
    """
    consumer.unsubscribe()  # so that no further rebalance can begin
    while consumer.poll(0) is not None:
        pass
    consumer.close()
