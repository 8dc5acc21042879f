"""A worker's child, which runs one task after another.

Its thread, its context variables and its connections last as long as it does. So whatever one
task leaves in them, such as a session with an open transaction, is there for the next.
"""

from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from contextvars import Context
from functools import partial
from typing import Any

from sagalab.runtime import execution
from sagalab.runtime.execution import Answerer, Died, Work
from sagalab.runtime.strands import Strand
from sagalab.runtime.watch import current_actor

Surroundings = Iterable[Callable[[], AbstractContextManager[object]]]


class Child:
    def __init__(self, around: Surroundings, start: Callable[[], object]) -> None:
        self.tasks = 0
        self.held: dict[Hashable, Callable[[], object]] = {}  # what has locks, and its rollback
        self.gone = False
        self._around, self._start = around, start
        self._context, self._lifetime = Context(), ExitStack()
        self._next: Callable[[], Any] | None = None
        self._outcome: tuple[Any, BaseException | None] = None, None
        self._idle = True
        self._thread = Strand(self._serve)

    def run(self, work: Work, process: Answerer) -> Any:
        work = work._replace(run=partial(self._in_the_process, work.run))
        return self._on_my_thread(partial(execution.run, work, process, context=self._context))

    def end(self) -> None:
        """It does no more I/O, and the databases roll back what it had open."""
        if self._idle and not self.gone:  # one that is stuck for good cannot be asked
            self.gone = True
            self._on_my_thread(partial(self._context.run, self._let_go))
            self._thread.resume()
        while self.held:
            self.held.popitem()[1]()

    def _in_the_process(self, run: Callable[[], Any]) -> Any:
        self.tasks += 1
        if self.tasks == 1:
            for context in self._around:
                self._lifetime.enter_context(context())
        actor = current_actor.get()
        if actor:
            actor.running, actor.end = True, self.end
        try:
            if self.tasks == 1:
                self._start()
            return run()
        finally:
            if actor:
                actor.running = False

    def _let_go(self) -> None:
        execution.die()
        with suppress(Died, Exception):
            self._lifetime.close()

    def _on_my_thread(self, action: Callable[[], Any]) -> Any:
        self._next, self._idle = action, False
        self._thread.resume()
        (result, error), self._outcome, self._idle = self._outcome, (None, None), True
        if error:
            raise error
        return result

    def _serve(self) -> None:
        while action := self._next:
            self._next = None
            try:
                self._outcome = action(), None
            except BaseException as error:
                self._outcome = None, error
            self._thread.suspend()
