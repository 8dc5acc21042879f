"""One queue for each service, so that each can be stopped or scaled alone."""

from typing import Any

from celery import current_app

from tasks.services import SERVICES

QUEUES = tuple(SERVICES)


def longest_queue() -> int:
    """How many messages wait for the service that is furthest behind."""
    with current_app.connection_for_read() as connection:
        connection.ensure_connection(max_retries=0)
        queues: list[Any] = [current_app.amqp.queues[name](connection) for name in QUEUES]
        return max(int(queue.queue_declare().message_count) for queue in queues)
