"""Two workers for an overlap: threads that take turns, each with connections of its own.

The databases are the lab's real ones, so a lock makes the other copy wait, on SQLite too.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from contextvars import copy_context
from functools import partial
from typing import Any, Self

from sagalab.databases.real.found import Databases
from sagalab.runtime.execution import outside
from sagalab.runtime.watch import Actor, Watch, current_actor, installed
from sagalab.services.everything import uses_django
from sagalab.survey.watching.copy import Scene


class Workers(ExitStack):
    def __init__(self, scene: Scene, watch: Watch) -> None:
        super().__init__()
        self.strands, self.found = scene.strands, Databases(watch, self)
        self.context = copy_context()  # it may hold the tenant that the test has chosen
        flask = sys.modules.get("flask")
        self.flask: Any = flask and flask.has_app_context() and flask.current_app.app_context

    def __enter__(self) -> Self:
        try:
            if "sqlalchemy.orm" in sys.modules and installed("sqlalchemy"):
                from sagalab.databases.real.with_sqlalchemy import Engines

                Engines(self.found, self)
            if uses_django():
                from sagalab.databases.real.with_django import Connections

                Connections(self.found, self)
        except BaseException:
            self.close()
            raise
        self.callback(self.strands.abandon)
        return self

    def run_all(self, first: Callable[[], None]) -> None:
        self.found.before_processes()
        self.run(first)
        self.strands.wake()
        self.strands.give_up()
        self.found.after_processes()

    def run(self, work: Callable[[], None]) -> None:
        """Returns when the work has ended, or has to wait."""
        process = partial(self.context.copy().run, self._process, work)
        outside(partial(self.strands.start, process))

    def _process(self, work: Callable[[], None]) -> None:
        actor = Actor()
        current_actor.set(actor)
        try:
            with actor.cleanup:
                if self.flask:  # a context of its own, and so a session of its own
                    actor.cleanup.enter_context(self.flask())
                work()
        finally:
            actor.running = False


def wait_for_the_other(scene: Scene) -> None:
    strands = scene.strands
    outside(partial(strands.wait, lambda: not strands.running))
