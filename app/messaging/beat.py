"""Beat, which sends the periodic jobs: by itself, or inside a compact worker."""

import logging
from threading import Event, Thread
from typing import Any

from celery import Celery
from celery.beat import Scheduler
from celery.bootsteps import StartStopStep
from click import Option

log = logging.getLogger(__name__)


class StatelessScheduler(Scheduler):
    """Every job runs often, so there is nothing worth remembering over a restart.

    Celery's default keeps a file, and will not start if that file is damaged.
    """

    max_interval = 1  # seconds that beat may sleep before it looks at the clock again

    def tick(self, *args: Any, **kwargs: Any) -> Any:
        """If the clock is put back, each job would wait until it reads the old time again."""
        entries: Any = self.schedule
        if ahead := [each for each in entries.values() if each.last_run_at > each.default_now()]:
            for entry in ahead:
                entry.last_run_at = entry.default_now()
            self.populate_heap()
        return super().tick(*args, **kwargs)


class BeatThread(StartStopStep):
    """Celery's own `worker --beat` forks a process, which nothing starts again if it is killed."""

    requires = ("celery.worker.components:Pool",)  # so the first children are forked before it

    def __init__(self, worker: Any, beat_thread: bool = False, **_: object) -> None:
        self.enabled, self.stopping = beat_thread, Event()

    def start(self, worker: Any) -> None:
        self.stopping = Event()
        Thread(target=_beat, args=(worker.app, self.stopping), name="beat", daemon=True).start()

    def stop(self, worker: Any) -> None:
        self.stopping.set()


def _beat(celery: Celery, stopping: Event) -> None:
    """No supervisor sees a thread die, so this one reports an error and starts again."""
    while not stopping.is_set():
        try:
            scheduler = StatelessScheduler(celery)
            while not stopping.wait(scheduler.tick()):
                pass
        except Exception:
            log.exception("beat failed, and starts again")
            stopping.wait(StatelessScheduler.max_interval)


def offer_a_beat_thread(celery: Celery) -> None:
    flag = Option(["--beat-thread"], is_flag=True, help="Also run beat, in a thread.")
    celery.user_options["worker"].add(flag)
    celery.steps["worker"].add(BeatThread)
