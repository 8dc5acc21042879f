"""A short cut: a worker runs the next task itself, if it serves that task's queue anyway.

The first message is acknowledged only when the last task has ended. So after a crash the chain
starts again from that message, and the steps that were done repeat their stored outcomes.
"""

from collections.abc import Callable
from functools import cache
from typing import Any
from uuid import uuid4

from celery import Celery, current_task
from celery.app.trace import build_tracer
from kombu.utils.json import dumps, loads

from steps.clock import from_now, now
from tasks.base import OrderTask
from tasks.envelope import AnyTask

# After this long the rest is published, so that no message nears the visibility timeout.
LONGEST_S = 1
NEEDS_THE_BROKER = ("countdown", "eta", "expires", "link", "link_error", "retries")


def run_next_tasks_in_place(celery: Celery) -> None:
    """Call this before the app's tasks are first used."""

    def around(publish: Callable[..., Any]) -> Callable[..., Any]:
        def send(task: AnyTask, args: Any = (), kwargs: Any = None, **options: Any) -> Any:
            ours = task.name.partition(".")[0] in celery.amqp.queues.consume_from
            if ours and not any(map(options.get, NEEDS_THE_BROKER)) and (request := _request()):
                return _run(task, args, kwargs or {}, request | {"chain": options.get("chain")})
            return publish(task, args, kwargs, **options)

        return send

    celery.conf.task_annotations = [{"*": {"@apply_async": around}}, *celery.conf.task_annotations]


def _request() -> dict[str, Any] | None:
    """What the next task inherits, or None if it should be published after all.

    A job, such as the relay or the sweep, always publishes: it sends many orders' messages.
    """
    if not isinstance(current_task, OrderTask):
        return None
    running = current_task.request
    until = getattr(running, "in_place_until", None) or from_now(LONGEST_S)
    # Deaths are counted only for a repeat, so that is passed on. The rest of the delivery is not:
    # Celery would send this task's retry to the first task's queue, with its priority.
    repeat = {"redelivered": (running.delivery_info or {}).get("redelivered", False)}
    inherited = {"delivery_info": repeat, "in_place_until": until}
    return inherited if now() < until else None


def _run(task: AnyTask, args: Any, kwargs: Any, request: dict[str, Any]) -> Any:
    """Celery's tracer runs the task as a worker would, with its retries and its next link."""
    args, kwargs = loads(dumps([args, kwargs]))  # as if they had been through the broker
    request |= {"id": str(uuid4()), "task": task.name}
    _tracer(task)(request["id"], args, kwargs, request)


@cache
def _tracer(task: AnyTask) -> Any:
    return build_tracer(task.name, task, app=task.app)
