"""The life of a message: what the broker does with it, and what the worker does when it ends."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from sagalab.celery import private
from sagalab.celery.broker import Message
from sagalab.celery.delivery import Death, Delivery
from sagalab.celery.envelopes import Envelope
from sagalab.celery.worker import Ending
from sagalab.faults import Fault, Point, Stall
from sagalab.runtime.children import Child
from sagalab.runtime.execution import Died, Work
from sagalab.scheduler.sql_process import SqlProcess
from sagalab.scheduler.state import SharedState
from sagalab.story.history import duration

DELIVERY = Point(
    "deliver", "broker", "it starts", faults=(Fault.LOSE, Fault.DUPLICATE, Fault.DELAY)
)
ACK = Point("finish", "", "it acknowledged", faults=(Fault.CRASH,))


class Deliveries:
    def __init__(
        self,
        scheduler: SharedState,
        run_process: Callable[[SqlProcess, Point | None], Any],
        rule_for: Callable[[Work], Fault | Stall | None],
    ) -> None:
        self.scheduler, self.worker = scheduler, scheduler.app.worker
        self._run, self._rule_for = run_process, rule_for

    def deliver(self, envelope: Envelope, message: Message) -> None:
        scheduler = self.scheduler
        if envelope.expires < scheduler.now:
            return self._discard(envelope, message, revoked=False)
        work = self.worker.work(message, envelope.redelivered)
        if self.goes_astray(envelope, work):
            return None
        if scheduler.revoked and message.headers.get("id") in scheduler.revoked:
            return self._discard(envelope, message, revoked=True)
        if envelope.redelivered:
            scheduler.tell("broker", f"redelivered {work.name}", "event", work.actor, work.subject)
        else:
            scheduler.tell(envelope.sender, work.name, "message", work.actor, work.subject)
        return self.work_on(envelope, work)

    def work_on(
        self, envelope: Envelope, work: Work, tick: Callable[[], object] | None = None
    ) -> None:
        """Run the task in a child, and then the main process. `tick` repeats a job of beat's."""
        message, redelivered = work.message, envelope.redelivered
        delivery = self.worker.accept(message)
        delivery.redeliver = partial(self._copy, envelope, message, True)
        process = SqlProcess(self.scheduler, work, envelope.depth)
        process.delivery, process.in_a_child, process.by_beat = delivery, True, bool(tick)
        process.again = tick or partial(self._copy, envelope, message, redelivered)
        try:
            self._in_main(self.worker.on_arrival(message, redelivered), envelope, delivery)
            if ending := self._in_a_child(process):
                main = self.worker.on_ending(message, redelivered, ending)
                self._in_main(main, envelope, delivery)
            else:
                delivery.acknowledged = True
        except Died:
            if delivery.death is not Death.WHOLE_WORKER:
                with suppress(Died):
                    main = self.worker.on_death(message, redelivered, delivery)
                    self._in_main(main, envelope, delivery)
        self._wind_up(envelope, work, delivery)

    def goes_astray(self, envelope: Envelope, work: Work) -> bool:
        """Suffer a fault on the way to the worker. True means that nothing arrives just now."""
        scheduler = self.scheduler
        fault = None if envelope.spared else self._rule_for(work)
        if not fault and scheduler.chooser:
            arrival = SqlProcess(scheduler, work)
            arrival.more_faults = self._more_faults(envelope, work.message)
            fault = scheduler.chooser(DELIVERY, arrival)
        if not fault:
            return False
        tell = partial(scheduler.tell, kind="fault", subject=work.subject)
        if fault is Fault.DUPLICATE:
            scheduler.queue.append(envelope._replace(spared=True))
            tell("broker", f"{work.name} is delivered twice")
        elif fault is Fault.DELAY:
            later = scheduler.much_later()
            scheduler.queue.append(envelope._replace(due=later, spared=True, depth=0))
            tell("broker", f"{work.name} is held up")
        elif fault is Fault.LOSE:
            tell("broker", f"{work.name} is lost")
        elif fault is Fault.REDELIVER:
            scheduler.queue.append(envelope._replace(spared=True, redelivered=True))
            timeout = f"the visibility timeout of {duration(self.worker.visibility_timeout)}"
            tell("broker", f"{work.name} has waited beyond {timeout}, so it is delivered twice")
        elif fault is Fault.RECYCLE:
            tell(work.actor, f"a new child takes the old one's place before {work.name}")
            scheduler.end_idle_children()
        elif fault is Fault.KILL_WORKER:
            tell(work.actor, f"the worker restarts, and forgets that {work.name} was revoked")
            self._restart()
        return fault in (Fault.DELAY, Fault.LOSE)

    def _more_faults(self, envelope: Envelope, message: Message | None) -> tuple[Fault, ...]:
        """Those that only some deliveries can suffer."""
        scheduler, faults = self.scheduler, list[Fault]()
        if not message:
            return ()
        # A worker holds a message unacknowledged until its countdown ends, even with early acks.
        if message.countdown_as_sent > self.worker.visibility_timeout and not envelope.redelivered:
            faults.append(Fault.REDELIVER)
        if scheduler.idle_children:
            faults.append(Fault.RECYCLE)
        if message.headers.get("id") in scheduler.revoked and not self._remembers_revokes():
            faults.append(Fault.KILL_WORKER)
        return tuple(faults)

    def _copy(self, envelope: Envelope, message: Message, redelivered: bool) -> None:
        work = self.worker.work(message, redelivered)
        self.scheduler.tell(envelope.sender, work.name, "message", work.actor, work.subject)
        self.work_on(envelope._replace(redelivered=redelivered), work)

    def _discard(self, envelope: Envelope, message: Message, revoked: bool) -> None:
        """RabbitMQ itself drops what expires in its queue, and then no worker hears of it."""
        text = f"{message.name} {'was revoked' if revoked else 'has expired'}, and is dropped"
        self.scheduler.tell("broker", text, "event", "", message.subject)
        held_by_a_worker = message.countdown_as_sent > message.lifetime and not envelope.redelivered
        if revoked or held_by_a_worker or not self.worker.on_rabbitmq:
            delivery = Delivery("")
            if main := self.worker.on_discard(message, envelope.redelivered):
                with suppress(Died):
                    self._in_main(main, envelope, delivery)
                self._wind_up(envelope, main, delivery)

    def _in_a_child(self, process: SqlProcess) -> Ending | None:
        scheduler, app = self.scheduler, self.scheduler.app
        if not app.threads:
            return self._run(process, ACK)  # type: ignore[no-any-return]
        idle = scheduler.idle_children
        idle[:] = [each for each in idle if not each.gone]
        child = idle.pop() if idle else Child(app.around, self.worker.start_child)
        process.child, process.held = child, child.held
        ending: Ending | None = self._run(process, ACK)
        idle.append(child)
        if child.tasks == app.celery.conf.worker_max_tasks_per_child:
            scheduler.end_idle_children()
        return ending

    def _in_main(self, work: Work | None, envelope: Envelope, delivery: Delivery) -> None:
        if work:
            process = SqlProcess(self.scheduler, work, envelope.depth)
            process.delivery = delivery
            self._run(process, None)

    def _wind_up(self, envelope: Envelope, work: Work, delivery: Delivery) -> None:
        """A message that nobody has acknowledged is still the broker's."""
        scheduler = self.scheduler
        if delivery.requeued or not delivery.acknowledged:
            # RabbitMQ notices a closed connection. Redis can only wait.
            at_once = delivery.requeued or self.worker.on_rabbitmq
            due = scheduler.now + (0 if at_once else self.worker.visibility_timeout)
            depth = envelope.depth + 1 if at_once else 0
            scheduler.queue.append(envelope._replace(due=due, redelivered=True, depth=depth))
            if not at_once:
                scheduler.calm_at = max(scheduler.calm_at, due)
        elif delivery.death:
            text = f"will not deliver {work.name} again"
            scheduler.tell("broker", text, "event", "", work.subject)
        if delivery.death is Death.WHOLE_WORKER:
            self._restart()

    def _restart(self) -> None:
        self.scheduler.end_idle_children()
        private.forget_finished_tasks()
        if not self._remembers_revokes():
            self.scheduler.revoked.clear()
        if work := self.worker.on_restart():
            with suppress(Died):
                self._run(SqlProcess(self.scheduler, work), None)

    def _remembers_revokes(self) -> bool:
        return bool(self.worker.celery.conf.worker_state_db)
