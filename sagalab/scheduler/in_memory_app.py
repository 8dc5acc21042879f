"""A saga's parts, rewired once to run in the lab: its engines, its Celery app and its beat."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from sagalab.celery.ticks import of_beat
from sagalab.databases.memory.connection import Connection
from sagalab.databases.memory.stores import Describe, Store, Version
from sagalab.scheduler.app import AppUnderTest
from sagalab.scheduler.loop import Scheduler

if TYPE_CHECKING:
    from sqlalchemy import Engine


class InMemoryApp(AppUnderTest):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._by_url: dict[str, Store] = {}
        self.celery.conf.update(
            broker_url="memory://lab",
            broker_transport="sagalab.celery.broker:Transport",
            task_publish_retry=False,  # a publish that fails here has outlasted those retries
        )

    def add_database(
        self,
        name: str,
        engine: "Engine",
        describe: Describe = lambda old, new: [],
        outside: bool = False,
    ) -> None:
        """From now on the engine reaches an empty database in memory, and never its own file.

        Engines with one URL share a database. `describe` words its commits for the story.
        """
        from sqlalchemy import event  # only here, since an app on Django has no SQLAlchemy

        from sagalab.databases.memory.dialect import show_locks

        store = self._by_url.setdefault(str(engine.url), Store(name, describe, outside))
        self.databases[name] = store
        self.stores.setdefault(store, Version())
        event.listen(engine, "do_connect", lambda *_: Connection(store))
        show_locks(engine)
        engine.dispose()

    def prepare(self, fill: Callable[[], object]) -> None:
        """Create the tables and rows that every run starts with, and read beat's schedule."""
        scheduler = Scheduler(self)
        with self.running(scheduler.onlooker):
            fill()
            self.stores = dict(scheduler.stores)
        timetable = of_beat(self.celery, self.epoch, _refuse)
        self.timetable = sorted(timetable, key=lambda each: each[1].time_of(1))


def _refuse(what: str, name: str) -> None:
    raise ValueError(f"The lab cannot see {what}.")
