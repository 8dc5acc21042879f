"""The Celery app: one queue for each service, JSON only, and no result backend."""

from pathlib import Path

from celery import Celery
from flask import Flask

from app.messaging.environment import celery_that_ignores_the_environment
from app.messaging.tls import Connection, split_tls_options
from steps.context import Timing
from tasks.acks import ACKS
from tasks.broker import QUEUES

LOWEST_PRIORITY = 9  # on Redis
FIRST_STEPS = {"inventory": "inventory.hold_stock", "payments": "payments.authorize_card"}


def make_celery(
    flask_app: Flask, url: str | None, timing: Timing, patient: bool, ca_file: Path | None = None
) -> Celery:
    """A worker is patient with a broker that is down. A web request cannot afford to be."""
    url, tls = split_tls_options(url or "memory://", ca_file)
    celery = celery_that_ignores_the_environment("sagashop")
    celery.conf.update(
        ACKS,
        flask_app=flask_app,
        broker_url=url,
        broker_use_ssl=tls,
        broker_transport_options=_transport_options(timing, patient),
        broker_connection_timeout=4 if patient else 0.4,
        broker_connection_max_retries=None,  # a worker never gives up reconnecting
        broker_channel_error_retry=True,  # or it exits when Redis refuses a write
        broker_pool_limit=64,
        task_publish_retry=patient,
        task_queues={name: {"exchange": name, "routing_key": name} for name in QUEUES},
        task_routes=_last_in_line(url) | {f"{name}.*": {"queue": name} for name in QUEUES},
        task_annotations=[],
        task_default_queue="orders",
        task_ignore_result=True,
        accept_content=["json"],
        beat_scheduler="app.messaging.beat:StatelessScheduler",
        # Take a message only when a process is free. One that waited behind a slow task could
        # outlast the visibility timeout, and would then run twice.
        worker_prefetch_multiplier=1,
        worker_proc_alive_timeout=60,  # on a busy host, 4 s is too little for a child to start
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    celery.amqp.Connection = Connection
    celery.set_default()
    return celery


def _last_in_line(url: str) -> dict[str, dict[str, object]]:
    """Finish what is started before starting more: a service's first step waits for its others.

    Otherwise every order in a backlog has its card authorized before any is captured. RabbitMQ's
    priorities need queues that were declared with them, so there it is first come, first served.
    """
    routes = {
        task: {"queue": name, "priority": LOWEST_PRIORITY} for name, task in FIRST_STEPS.items()
    }
    return routes if url.startswith("redis") else {}


def _transport_options(timing: Timing, patient: bool) -> dict[str, object]:
    options: dict[str, object] = {
        # Redis: an unacknowledged message comes back after this long, and is looked for often.
        "visibility_timeout": timing.visibility_timeout_s,
        "unacked_restore_interval": 1,
        "unacked_restore_throttle": 1,
        # A worker that dies while it looks stops all redelivery for this long (default: 300 s).
        "unacked_mutex_expire": 5,
        # RabbitMQ: a publish returns only once the broker has the message.
        "confirm_publish": True,
    }
    # The first two are Redis's, the others RabbitMQ's. Without them, a frozen broker is a hang.
    waits = "socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout"
    if patient:
        return options | dict.fromkeys(waits, 5)
    return options | dict.fromkeys(waits, 0.4) | {"max_retries": 0}
