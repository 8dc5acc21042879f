"""Celery's consumer, with the switches that stop one service and repeat a message."""

import logging
from collections.abc import Callable
from typing import Any

from kombu import Connection, Message
from kombu.transport import redis

from app.messaging.consumer import Consumer
from tasks.broker import QUEUES
from workshop import flags
from workshop.demos import messages
from workshop.flags import Flags

RESTORE_EVERY_S = 1

log = logging.getLogger(__name__)


class SwitchedConsumer(Consumer):
    restoring: Any = None

    def ensure_connected(self, conn: Connection) -> Connection:
        """Celery's own pauses grow to 30 s, which is too long for an audience to wait."""
        conn.ensure_connection(self._report, interval_start=1, interval_step=0)
        return conn

    def on_ready(self) -> None:
        super().on_ready()
        if not self.restoring:
            self.restoring = self.timer.call_repeatedly(RESTORE_EVERY_S, self._restore_overdue)

    def _restore_overdue(self) -> None:
        """Deliver again what a dead worker never acknowledged, once the visibility timeout is
        over. Kombu's event loop does this on a timer. Its blocking loop does it only at the start,
        so a worker that came back within the timeout would never get the message."""
        channel = self.task_consumer and self.task_consumer.channel
        if isinstance(channel, redis.Channel):
            try:
                channel.qos.restore_visible(num=None, interval=1)
            except Exception as error:  # the consumer's own loop reports an outage
                log.debug("Could not look for overdue messages: %r", error)

    def perform_pending_operations(self) -> None:
        """Celery calls this before each wait for a message."""
        super().perform_pending_operations()
        for queue in QUEUES:
            consuming = self.task_consumer.consuming_from(queue)
            if consuming and _is_stopped(queue):
                self.cancel_task_queue(queue)
            elif not consuming and not _is_stopped(queue):
                self.add_task_queue(queue)

    def create_task_handler(self, *args: Any) -> Callable[[Message], None]:
        handle = super().create_task_handler(*args)

        def on_message(message: Message) -> None:
            queue = message.delivery_info["routing_key"]
            if _is_stopped(queue):  # the switch was pressed during that wait
                message.requeue()
            elif messages.taken_by_demonstration(self.app, message):
                message.ack()
            else:
                about_an_order = messages.is_about_an_order(message.headers)
                if about_an_order and Flags.inherited().lower(flags.DUPLICATE):
                    messages.publish_copy(self.app, message, queue)
                    task = message.headers["task"]
                    Flags.inherited().strike(f"The message {task} was delivered twice.")
                handle(message)

        return on_message

    @staticmethod
    def _report(error: Exception, _pause_s: float) -> None:
        log.warning("The broker is out of reach: %s", error)


def _is_stopped(service: str) -> bool:
    return flags.stopped(service) in Flags.inherited()
