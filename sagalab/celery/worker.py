"""A prefork worker: a child runs the task, and the main process acts on how that ended.

Both halves are Celery's own code. Each is given to the scheduler as work for a process.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from billiard.exceptions import Terminated, TimeLimitExceeded, WorkerLostError
from celery import Celery, signals, states
from kombu.compression import decompress
from kombu.serialization import loads, prepare_accept_content

from sagalab.celery import private, settings
from sagalab.celery.broker import Message
from sagalab.celery.delivery import Death, Delivery
from sagalab.runtime.errors import keep, summary
from sagalab.runtime.execution import Work, ask
from sagalab.runtime.moments import names_a_time
from sagalab.runtime.watch import shielded


class Ending(NamedTuple):
    """What a child tells the main process, if there is more to do than to acknowledge."""

    failed: bool
    report: Any
    words: str


@dataclass(eq=False)
class Consumer:
    """The sender of the main process's signals."""

    app: Celery
    hostname: str = private.HOSTNAME


class Worker:
    def __init__(self, celery: Celery) -> None:
        self.celery: Any = celery
        self.consumer = Consumer(celery)
        self.tracers: dict[str, Any] = {}
        self.listens: dict[str, bool] = {}  # whether a task has a `Request` class of its own
        self.on_rabbitmq = settings.on_rabbitmq(celery)
        self.visibility_timeout = settings.visibility_timeout(celery)

    def accept(self, message: Message) -> Delivery:
        task_id = message.headers.get("id", "")
        if not (task := self.celery.tasks.get(message.task)):
            return Delivery(task_id, acknowledged=True)
        hard, soft = message.headers.get("timelimit") or (None, None)
        conf = self.celery.conf  # older versions leave its limits to the pool, and not to the task
        return Delivery(
            task_id,
            acknowledged=not task.acks_late,
            soft_limit=soft or task.soft_time_limit or conf.task_soft_time_limit or math.inf,
            hard_limit=hard or task.time_limit or conf.task_time_limit or math.inf,
            visibility_timeout=self.visibility_timeout if task.acks_late else math.inf,
        )

    # In a child

    def work(self, message: Message, redelivered: bool) -> Work:
        """Its result is an `Ending`, or None."""
        run = partial(self._run, message, redelivered)
        return self._as_work(message, f"{redelivered}", run)._replace(message=message)

    def start_child(self) -> None:
        with shielded():  # a child that cannot start takes no task, so no fault matters here
            self.celery.loader.init_worker_process()
            signals.worker_process_init.send(sender=None)

    def _run(self, message: Message, redelivered: bool) -> Ending | None:
        if names_a_time([message.body]):
            ask("clock")
        if not (task := self.celery.tasks.get(message.task)):
            ask("note", f"no task is called {message.task}, so the message is dropped")
            return None
        if task.name not in self.tracers:
            self.tracers[task.name] = private.tracer(task)
            self.listens[task.name] = private.has_a_request_class_of_its_own(task)
        args, kwargs, canvas = self._body(message)
        given = {"args": args, "kwargs": kwargs, "hostname": private.HOSTNAME}
        given["delivery_info"] = _delivery_info(message, redelivered)
        report, outcome = self.tracers[task.name](message.headers | given | dict(canvas or {}))
        if outcome:
            _tell(message.name, outcome.state, outcome.retval)
        only_acknowledged = not outcome or outcome.state in (states.RETRY, states.IGNORED)
        if only_acknowledged and not self.listens[task.name]:
            return None
        return Ending(bool(outcome), report, repr(outcome.retval if outcome else report))

    # In the main process

    def on_arrival(self, message: Message, redelivered: bool) -> Work | None:
        def announce(main: private.MainProcess) -> None:
            signals.task_received.send(sender=self.consumer, request=main.request)

        heard = signals.task_received.receivers
        return self._in_main(message, redelivered, "received", announce) if heard else None

    def on_discard(self, message: Message, redelivered: bool) -> Work | None:
        return self._in_main(message, redelivered, "discarded", private.MainProcess.discard)

    def on_ending(self, message: Message, redelivered: bool, ending: Ending) -> Work | None:
        def hear(main: private.MainProcess) -> None:
            main.hear_from_the_child(ending.failed, ending.report)

        return self._in_main(message, redelivered, f"ended {ending.words}", hear)

    def on_death(self, message: Message, redelivered: bool, delivery: Delivery) -> Work | None:
        def notice(main: private.MainProcess) -> None:
            if delivery.death is Death.HARD_LIMIT:
                main.lose_the_child(TimeLimitExceeded(delivery.hard_limit), delivery.hard_limit)
            elif delivery.death is Death.TERMINATED:
                main.lose_the_child(Terminated())
            else:
                main.lose_the_child(WorkerLostError("its worker died"))

        return self._in_main(message, redelivered, f"{delivery.death}", notice)

    def on_restart(self) -> Work | None:
        announce = partial(signals.worker_ready.send, sender=self.consumer)
        return Work("worker", "worker_ready", announce) if signals.worker_ready.receivers else None

    def _in_main(
        self,
        message: Message,
        redelivered: bool,
        event: str,
        act: Callable[[private.MainProcess], None],
    ) -> Work | None:
        if not (task := self.celery.tasks.get(message.task)):
            return None

        def run() -> None:
            args, kwargs, canvas = self._body(message)
            body, delivery = (args, kwargs, canvas or {}), _delivery_info(message, redelivered)
            acknowledge = partial(ask, "acknowledge")
            try:
                act(private.MainProcess(task, message.headers, body, delivery, acknowledge))
            except Exception as error:  # a real worker logs it, and carries on
                ask("note", f"the worker could not wind up {message.name} ({summary(error)})")
                keep(error)

        return self._as_work(message, f"{event} {redelivered}", run)

    # In both

    def _as_work(self, message: Message, what: str, run: Callable[[], object]) -> Work:
        return Work(message.queue, message.name, run, f"{what} {message.key}", message.subject)

    def _body(self, message: Message) -> Any:
        accept = prepare_accept_content(self.celery.conf.accept_content)
        packing = message.headers.get("compression")
        body: Any = decompress(message.body, packing) if packing else message.body  # type: ignore[arg-type]
        return loads(body, message.content_type, message.content_encoding, accept=accept)


def _delivery_info(message: Message, redelivered: bool) -> dict[str, Any]:
    return {"exchange": "", "routing_key": message.queue, "redelivered": redelivered}


def _tell(name: str, state: str, error: Any) -> None:
    if state == states.RETRY:
        cause = f" ({summary(error.exc)})" if error.exc else ""
        ask("note", f"{name} will be tried again{cause}")
        keep(error.exc)
    elif state == states.FAILURE:
        ask("note", f"{name} failed ({summary(error)})")
        keep(error)
    elif state == states.REJECTED:
        ask("note", f"{name} rejected its message")
    elif type(error.__cause__).__module__ == "builtins":
        keep(error.__cause__)  # such as a TypeError that was taken for a bad message, and ignored
