"""The world for an app whose deadlines the lab does not know: it runs until all is quiet."""

import math
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

from sagalab.celery.broker import Message
from sagalab.celery.envelopes import Envelope
from sagalab.celery.ticks import Ticks
from sagalab.faults import Point
from sagalab.plugin.real_app import RealDatabaseApp
from sagalab.runtime import execution
from sagalab.runtime.execution import Died, Work
from sagalab.runtime.timeless import Timeless
from sagalab.runtime.watchdog import deadline
from sagalab.runtime.words import shortened
from sagalab.scheduler.beat import Forecast, Job
from sagalab.scheduler.loop import Chooser, Scheduler
from sagalab.scheduler.rehearsal import Probe
from sagalab.scheduler.sql_process import SqlProcess

LONGEST_REQUEST_S = 600  # asleep; a web server would have killed it long before
PUNCTUAL_SENDS = 100  # of one task in one run; after these, its countdowns grow
STRETCH = 1.05
CRON = "cron"
MOMENT_S = 0.001


class OpenEndedScheduler(Scheduler):
    max_depth = 500
    app: RealDatabaseApp

    def __init__(self, app: RealDatabaseApp, periodic: list[tuple[Work, Ticks]]) -> None:
        super().__init__(app)
        self.jobs += [Job(partial(copy, work), ticks, 0, math.inf) for work, ticks in periodic]
        self.reset()

    def reset(self, chooser: Chooser | None = None, told: bool = True) -> None:
        super().reset(chooser, told)
        self.newest_first = False
        self._moments = 0
        execution.set_drift(0)
        self.sends = Counter[str]()
        for job in self.jobs:
            job.forget()
        self._commits = dict.fromkeys(self.jobs, self.app.watch.commits)  # at each one's last tick

    def let_a_moment_pass(self) -> None:
        """Or two attempts would read the same time, and a key made from it would pass for safe."""
        self._moments += 1
        execution.set_drift(self._moments * MOMENT_S)

    def run_process(self, process: SqlProcess, end: Point | None = None) -> Any:
        self.let_a_moment_pass()
        return super().run_process(process, end)

    def publish(self, message: Message, sender: str, depth: int) -> None:
        self.sends[message.task] += 1
        if message.countdown > 0 and (extra := self.sends[message.task] - PUNCTUAL_SENDS) > 0:
            message.countdown *= STRETCH**extra
            self.app.watch.note(f"{message.name} keeps coming back, so its waits were stretched")
        super().publish(message, sender, depth)
        self.app.watch.contacts += execution.in_process()
        self.app.watch.effects.append(f"sent {message.name}")
        self.tell(sender, f"sent {_words(message)}", "event")

    def run(self) -> None:
        deadline.check()
        super().run()

    def tick(self, job: Job) -> None:
        """Cron starts a process of its own, with no message, and perhaps while the last runs."""
        if (work := job.work).message:
            return super().tick(job)
        self._count_tick(job)
        self.tell(CRON, f"{work.name} starts", "event")
        with suppress(Died):
            self.execute(work, again=partial(self.tick, job))
        return None

    def much_later(self) -> float:
        self.app.watch.stalled_until = later = super().much_later()
        return later

    def _up(self, queue: str) -> bool:
        return queue == CRON or super()._up(queue)

    def next_due(self) -> Envelope | None:
        if not self.newest_first or self.is_down("broker"):
            return super().next_due()
        return next((each for each in reversed(self.queue) if each.due <= self.now), None)

    def pause(self, sleeper: Any, seconds: float) -> None:
        """A request that sleeps is most likely waiting for a task, so tasks run meanwhile."""
        if sleeper.role != "web process":
            self.move_to(self.now + seconds)
        elif sleeper.slept > LONGEST_REQUEST_S:
            sleeper.note("the request has waited too long, and is killed")
            raise Died
        else:
            execution.outside(
                partial(self.strands.start, partial(self._advance, self.now + seconds))
            )

    def settle(self) -> bool:
        """Until nothing is left to do, or until the horizon after the last fault."""
        while True:
            self.run()
            end = self.calm_at + self.app.plan.horizon_s
            events = (*(each.due for each in self.queue), *self.down.values())
            coming = [at for at in events if self.now < at <= end]
            for job in (each for each in self.jobs if self._up(each.work.actor)):
                if (at := job.next_time(self, min([end, *coming]))) is not None:
                    coming.append(at)
            if not coming:
                return True
            self._advance(min(coming))

    def would_work(self, work: Work, at: float) -> Forecast:
        def in_a_new_child() -> None:
            if work.message:
                self.app.worker.start_child()
            work.run()

        deadline.check()
        probe, timeless = Probe(self, work, at), Timeless(in_a_new_child)
        self.app.rehearsing = True
        try:
            self._run_code(work._replace(run=timeless, key=f"rehearsal at {at}"), probe)
        except Died:
            return Forecast(busy=True)
        finally:
            self.app.rehearsing = False
            probe.end()
            execution.set_clock(self.now)
        return Forecast(busy=False, timeless=bool(timeless))

    def conditions(self) -> Hashable:
        """Real databases cannot be compared, so any change may have given a job work."""
        return self.changes, super().conditions()

    def _count_tick(self, job: Job) -> None:
        super()._count_tick(job)
        watch = self.app.watch
        job.futile_runs = job.futile_runs + 1 if self._commits[job] == watch.commits else 0
        self._commits[job] = watch.commits
        if job.is_thinned:
            watch.note(f"{job.work.name} acts at every tick, so it was run ever more rarely")
        job.forget()  # each tick's message has an id of its own


def _words(message: Message) -> str:
    given = [message.headers.get(each) or "" for each in ("argsrepr", "kwargsrepr")]
    arguments = ", ".join(filter(None, (each[1:-1].rstrip(",") for each in given)))
    later = f", due in {message.countdown:.0f} s" if message.countdown >= 1 else ""
    return f"{message.name}({shortened(arguments, 60)}){later}"
