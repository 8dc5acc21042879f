"""What an app's settings let a real worker and a real broker do to its tasks."""

import math
from typing import Any

RABBITMQ = ("amqp", "pyamqp", "librabbitmq")
REDIS_VISIBILITY_TIMEOUT_S = 3600
SQS_VISIBILITY_TIMEOUT_S = 1800


def on_rabbitmq(celery: Any) -> bool:
    """Tests often name `memory://`, which says nothing. The lab then takes it for Redis."""
    return _broker(celery).startswith(RABBITMQ)


def visibility_timeout(celery: Any) -> float:
    """Seconds until the broker hands out again a message that has not been acknowledged."""
    if on_rabbitmq(celery):
        return math.inf
    on_sqs = _broker(celery).startswith("sqs")
    default = SQS_VISIBILITY_TIMEOUT_S if on_sqs else REDIS_VISIBILITY_TIMEOUT_S
    return float((celery.conf.broker_transport_options or {}).get("visibility_timeout") or default)


def why_it_can_run_again(task: Any, countdown: float = 0) -> list[str]:
    """The settings under which one call of the task can start it more than once."""
    reasons = {
        "acks_late": task.acks_late,
        # A task can carry any attribute, but only from 5.7 does Celery know this one.
        "retry_on_worker_lost": "task_retry_on_worker_lost" in task.app.conf
        and task.retry_on_worker_lost,
        "autoretry_for": getattr(task, "autoretry_for", ()),
        "a countdown beyond the visibility timeout": countdown > visibility_timeout(task.app),
    }
    return [reason for reason, holds in reasons.items() if holds]


def _broker(celery: Any) -> str:
    url = celery.conf.broker_read_url or ""
    return str(url if isinstance(url, str) else url[0]).lower()
