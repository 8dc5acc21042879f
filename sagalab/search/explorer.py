"""The explorer: every schedule of up to K faults, each run to its end and audited.

It has two short cuts, and neither changes a count. A task is not run again on input that it
has seen (`execution.py`), and a run stops at a state from which every ending is already known.
"""

import gc
import logging
import random
from collections import Counter
from collections.abc import Callable, Collection, Container, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Generic

from sagalab.celery.private import no_tracebacks
from sagalab.runtime.execution import Tree, Unrepeatable
from sagalab.search.findings import Findings as Findings
from sagalab.search.findings import faults_in as faults_in
from sagalab.search.parallel import Progress as Progress
from sagalab.search.parallel import in_parallel
from sagalab.search.schedules import (
    NEVER_SETTLES,
    Audit,
    Option,
    Run,
    S,
    Scenario,
    Schedule,
    Step,
    read_schedule,
    shrink,
    write_schedule,
)

FORGET_EVERY = 30_000  # runs, so that memory stays bounded

Endings = Counter[frozenset[str]]  # how many schedules end with each set of kinds of damage


@dataclass(frozen=True)
class Search(Generic[S]):
    build: Callable[[], S]
    audit: Audit[S]
    faults: int = 1
    sample: int | None = None  # only this many random schedules for each scenario
    seed: int = 0
    only: Collection[str] | None = None  # only faults with these names
    stop_at_first: bool = False
    shortcuts: bool = True  # false runs all of the real code every time, for the same report
    without: Collection[str] = ()  # no faults with these names
    observe: Callable[[Run[S]], object] | None = None  # sees each run, and may drop its damage

    def of(
        self,
        scenario: Scenario[S],
        progress: Progress,
        memory: dict[str, Tree],
    ) -> Findings:
        with quietly(), self.build() as simulation:
            if not scenario.possible(simulation):
                return Findings(left_out=[scenario.name])
            shortcuts = self.shortcuts and simulation.under_test.allows_shortcuts
            simulation.scheduler.memory = memory if shortcuts else None
            pruning = shortcuts and not self.observe  # a pruned run has no ending to see
            return _Walk(self, simulation, scenario, progress, pruning).report()


def explore(
    search: Search[S],
    scenarios: Sequence[Scenario[S]],
    progress: Progress = lambda done, more: None,
    jobs: int = 1,
    prepare: Callable[[], object] | None = None,
    memory: dict[str, Tree] | None = None,
) -> Findings:
    """With several `jobs`, each is a new process that first calls `prepare`, to pick its stage.

    Searches of the same code in this process are quicker if they share a `memory`.
    """
    total, memory = Findings(), {} if memory is None else memory
    parts = [partial(search.of, each) for each in scenarios]
    if jobs == 1:
        reports = (part(progress, memory) for part in parts)
    else:
        # The longest is listed last. Started last, it would keep one core busy on its own.
        start_order = parts if search.stop_at_first else parts[::-1]
        reports = in_parallel(parts, start_order, progress, jobs, prepare)
    with closing(reports):
        for done, report in enumerate(reports, 1):
            total.add(report)
            if done < len(parts) and (report.halted or (search.stop_at_first and total.broken)):
                total.complete = False
                break
    return total


@dataclass
class _Walk(Generic[S]):
    search: Search[S]
    simulation: S
    scenario: Scenario[S]
    progress: Progress
    pruning: bool
    found: Findings = field(default_factory=Findings)
    runs: int = 0
    stopped: bool = False
    # By the number of faults so far: every ending that can follow a state.
    futures: dict[int, dict[Hashable, Endings]] = field(default_factory=dict)

    def report(self) -> Findings:
        search, found = self.search, self.found
        found.complete = search.sample is None and search.only is None and not search.without
        endings = self._sample(search.sample) if search.sample else self._all_from(())
        for kinds, times in endings.items():
            found.schedules += times
            found.broken += times if kinds else 0
            found.damage.update(dict.fromkeys(sorted(kinds), times))
        self._shrink_examples()
        return found

    def _all_from(self, schedule: Schedule) -> Endings:
        """This schedule's ending, and that of each which adds faults to it."""
        if schedule and self._must_stop():
            return Endings()
        futures = self.futures.setdefault(len(schedule), {}) if self.pruning else None
        run = self._try(schedule, futures)
        endings = futures[run.stopped_at] if futures and run.stopped_at else _ending(run)
        if not schedule:
            self.progress(0, sum(map(self._tries, run.options)))
        for state, start in reversed([(None, 0), *run.states]):
            endings = endings.copy()
            while len(run.options) > start:
                if self._tries(option := run.options.pop()):
                    endings.update(self._all_from((*schedule, option.step)))
                    if not (schedule or self.stopped):
                        self.progress(1, 0)
            if state and futures is not None:
                futures[state] = endings
        return endings

    def _sample(self, walks: int) -> Endings:
        """Each walk adds a random fault after the last, until it has enough."""
        dice = random.Random(f"{self.search.seed} {self.scenario.name}")
        start = self._try(())
        tried = {start.schedule: self._steps(start)}
        self.progress(0, walks)
        endings = _ending(start)
        for _ in range(walks):
            if self._must_stop():
                break
            schedule, steps = start.schedule, tried[start.schedule]
            while steps:
                schedule = (*schedule, dice.choice(steps))
                if schedule not in tried:
                    run = self._try(schedule)
                    tried[schedule] = self._steps(run)
                    endings += _ending(run)
                steps = tried[schedule]
            self.progress(1, 0)
        return endings

    def _steps(self, run: Run[S]) -> list[Step]:
        return [option.step for option in run.options if self._tries(option)]

    def _tries(self, option: Option) -> bool:
        search, name = self.search, option.step.fault
        wanted = (not search.only or name in search.only) and name not in search.without
        return wanted and self.scenario.tries(option)

    def _must_stop(self) -> bool:
        found = self.found
        if found.halted or (self.search.stop_at_first and found.examples):
            self.stopped, found.complete = True, False
        return self.stopped

    def _try(self, schedule: Schedule, seen: Container[Hashable] | None = None) -> Run[S]:
        self.runs += 1
        if self.runs % FORGET_EVERY == 0:
            self.simulation.scheduler.forget()
            self.futures.clear()
        run = self._play(schedule, seen)
        if self.search.observe:
            self.search.observe(run)
        if self.scenario.first and not schedule:
            run.options = [each for each in run.options if each.step.fault in self.scenario.first]
            run.states = []
        self.found.halted |= run.endless
        for damage in run.damage:
            self.found.offer(damage.kind, write_schedule(self.scenario, schedule))
            if damage.kind == NEVER_SETTLES and run.options:  # an endless run has endless points
                run.options, run.states, self.found.complete = [], [], False
        return run

    def _play(self, schedule: Schedule, seen: Container[Hashable] | None) -> Run[S]:
        def play(seen: Container[Hashable] | None) -> Run[S]:
            run = Run(self.simulation, self.scenario, schedule, seen=seen)
            branching = len(schedule) < self.search.faults
            return self._checked(run.play(self.search.audit, False, branching))

        if self.simulation.scheduler.memory is not None:
            with suppress(Unrepeatable):
                return play(seen)
            self.simulation.scheduler.memory = None
        return play(None)

    def _checked(self, run: Run[S]) -> Run[S]:
        if len(run.taken) < len(run.schedule) and not run.impossible:
            name = write_schedule(self.scenario, run.schedule)
            raise Unrepeatable(
                f"The code did not do the same twice, in {name}. "
                "Does it keep something in a global variable, and not in a database?"
            )
        return run

    def _shrink_examples(self) -> None:
        """A complete search has met the shortest already."""
        if not (self.found.complete or self.found.halted or self.search.observe):
            self.simulation.scheduler.memory = None
            for kind, example in self.found.examples.items():
                if faults_in(example) < 2:  # the run with no fault was tried first
                    continue
                _, schedule = read_schedule(example, [self.scenario])
                shortest = shrink(self.simulation, self.scenario, schedule, self.search.audit)
                self.found.examples[kind] = write_schedule(self.scenario, shortest)


def _ending(run: Run[S]) -> Endings:
    return Endings([] if run.impossible else [frozenset(damage.kind for damage in run.damage)])


@contextmanager
def quietly() -> Iterator[None]:
    """Thousands of runs log errors on purpose, and leave little for the collector to find."""
    root, thresholds = logging.root, gc.get_threshold()
    handlers, root.handlers = root.handlers, [logging.NullHandler()]
    gc.set_threshold(50_000, 20, 1000)
    try:
        with no_tracebacks():
            yield
    finally:
        root.handlers = handlers
        gc.set_threshold(*thresholds)
