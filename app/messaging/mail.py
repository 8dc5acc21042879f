"""Mail is sent beside the worker's pool, not in it.

A mail server that says nothing would otherwise hold every process of the `orders` queue, and
with them each approval, the relay and the sweep. The mail's message is acknowledged at once. If
this process dies with the mail unsent, the sweep sends it again, as it does any lost message.
"""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from celery import Celery, signals
from celery.exceptions import Ignore, Retry

from app.telemetry.redaction import REF_LENGTH
from tasks.dead_letters import MAIL
from tasks.envelope import AnyTask, order_id_of

THREADS = 2
MOST_WAITING = 1000  # further mail is left to the sweep

log = logging.getLogger(__name__)


def send_mail_in_the_background(celery: Celery) -> None:
    """The threads start at the first mail, so each of the pool's processes has its own."""
    threads = ThreadPoolExecutor(THREADS, thread_name_prefix="mail")
    waiting: set[str] = set()

    def around(call: Callable[..., None]) -> Callable[..., None]:
        def hand_over(task: AnyTask, *args: Any, **kwargs: Any) -> None:
            # A refund's mail has its refund as a second argument.
            mail, request = f"{order_id_of(task)} {args[1:]}", dict(vars(task.request))
            if mail not in waiting and len(waiting) < MOST_WAITING:
                waiting.add(mail)
                sending = threads.submit(copy_context().run, run, task, request, args, kwargs)
                sending.add_done_callback(lambda _: waiting.discard(mail))

        def run(task: Any, request: dict[str, Any], args: Any, kwargs: Any) -> None:
            """The whole task runs here, so it is retried or parked as any other is."""
            task.push_request(**request)
            about = {"order_id": order_id_of(task)[:REF_LENGTH]}
            try:
                call(task, *args, **kwargs)
            except Retry as retry:
                log.warning("a mail failed: %r", retry.exc, extra=about)
            except Ignore:
                pass
            except Exception:
                log.exception("a mail is left to the sweep", extra=about)
            finally:
                task.pop_request()

        return hand_over

    def finish(**_: object) -> None:  # a mail that is cut off half-way may be delivered twice
        threads.shutdown(cancel_futures=True)

    mails = {name: {"@__call__": around} for name in (MAIL, "orders.send_refund_mail")}
    celery.conf.task_annotations = [mails, *celery.conf.task_annotations]
    signals.worker_process_shutdown.connect(finish, weak=False)
