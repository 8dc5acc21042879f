"""Playing scenarios on this process's stage, and describing each run in words that fit any code."""

import inspect
import os.path
import sys
import traceback
from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import sagalab
from sagalab import Chooser, Option, Run, Scenario, Step
from workshop.course.catalogue import ROOT
from workshop.lab.histories import audit_for, events_of
from workshop.lab.histories.setbacks import SETBACKS
from workshop.lab.shop import Shop

ELSEWHERE, UNDER, WITHIN = range(3)  # where a point is, from the lesson's own files
ANY_CODE = {sagalab.COMMIT, sagalab.PUBLISH, sagalab.TRANSACTION, sagalab.WRITE}
SHOP = tuple(str(ROOT / folder) for folder in ("app", "tasks", "steps", "lessons"))
PLUMBING = str(ROOT / "steps" / "database.py")


class Occasion(NamedTuple):
    at_s: float
    earlier_calls: int  # of the same kind, by the same process
    line: Hashable  # of the lesson's files, from which the code has come here


@dataclass
class Outcome:
    kinds: frozenset[str]  # of damage
    options: list[Option]  # the faults that could be added
    occasions: dict[Step, Occasion]  # at which each of those would strike
    struck: frozenset[str]  # which of the scenario's own faults and outages hit anything

    @property
    def harm(self) -> frozenset[str]:
        return self.kinds - SETBACKS


class Bench:
    def __init__(self, shop: Shop, files: Collection[str] = ()) -> None:
        self.shop, self.files = shop, files
        shop.scheduler.memory = {}
        self._scheduler_file = inspect.getfile(type(shop.scheduler))
        self._outcomes: dict[tuple[str, Step | None], Outcome] = {}
        self._endings: dict[str, dict[Hashable, frozenset[str]]] = defaultdict(dict)
        self._effects: dict[Hashable, set[str]] = defaultdict(set)  # by scenario and task
        self._nearness: dict[Hashable, int] = defaultdict(int)  # by task and point, or None
        self._reaching: set[str] = set()  # the scenarios that come to the lesson's files
        self._hit: set[str] = set()
        self._occasions: dict[Step, Occasion] = {}
        self._calls: list[tuple[Any, Any]] = []  # each remote call of a run, after its process

    def outcome(self, scenario: Scenario[Shop], step: Step | None = None) -> Outcome:
        if (scenario.name, step) not in self._outcomes:
            try:
                outcome = self._play(scenario, step)
            except sagalab.Unrepeatable:  # the code has a memory of its own, so ours is no use
                self.shop.scheduler.memory = None
                outcome = self._play(scenario, step)
            self._outcomes[scenario.name, step] = outcome
        return self._outcomes[scenario.name, step]

    def has_played(self, scenario: Scenario[Shop], step: Step | None) -> bool:
        return (scenario.name, step) in self._outcomes

    def told(self, scenario: Scenario[Shop], step: Step | None) -> Run[Shop]:
        """The run once more, with no short cut, so that the shop has its story."""
        self.shop.scheduler.memory = None
        return Run(self.shop, scenario, (step,) if step else ()).play(audit_for(scenario))

    def likenesses(self, scenario: Scenario[Shop], option: Option) -> list[str]:
        """Ever looser descriptions of a fault. None names a task, so they fit other code too."""
        fault, point = option.step.fault, option.point
        if fault == "outage":  # it hits whoever comes next, so it matters little who meets it first
            return [f"{fault} of {point.resource}"]
        place = f"{point.resource} {point.kind} {sorted(map(str, point.effects))}"
        process = f"{option.who} doing {sorted(self._effects[scenario.name, task_of(option)])}"
        return [
            f"{fault} at {place} in {process}",
            *([f"{fault} at {place}"] if point.effects - ANY_CODE else []),
            f"{fault} in {process}",
            f"{fault} in {option.who}",
        ]

    def nearness(self, option: Option) -> int:
        """What befalls a message is as near as the nearest point of its task.

        So is each point of a job, which may be played from memory, with no stack to look at.
        """
        as_its_task = option.point.kind == "deliver" or option.who == "beat"
        return self._nearness[task_of(option), None if as_its_task else option.point]

    def reaches_the_lesson(self, scenario: Scenario[Shop]) -> bool:
        return scenario.name in self._reaching

    def _play(self, scenario: Scenario[Shop], step: Step | None) -> Outcome:
        """A run with a fault stops at any state from which an earlier run has gone on."""
        endings = self._endings[scenario.name]
        self._hit, self._occasions, self._calls = set(), {}, []
        if step:
            run = Run(self.shop, scenario, (step,), seen=endings)
        else:
            run = self._plain = Run(
                self.shop, replace(scenario, play=partial(self._watch, scenario))
            )
        scheduler, memory = self.shop.scheduler, self.shop.scheduler.memory
        if not step and any(each.startswith("overtake:") for each in events_of(scenario)):
            scheduler.memory = None  # two requests in one process may meet in a global variable
        run.play(audit_for(scenario), told=False, branching=not step)
        scheduler.memory = memory
        kinds = endings[run.stopped_at] if run.stopped_at else frozenset(k for k, _ in run.damage)
        endings.update((state, kinds) for state, _ in run.states)
        rules = enumerate(each for each in scheduler.rules if not each.if_reached)
        fired = {f"fault {number}" for number, rule in rules if rule.fired}
        return Outcome(kinds, run.options, self._occasions, frozenset(self._hit | fired))

    def _watch(self, scenario: Scenario[Shop], shop: Shop) -> None:
        assert shop.scheduler.chooser
        shop.scheduler.chooser = partial(self._note, scenario.name, shop.scheduler.chooser)
        scenario.play(shop)

    def _note(self, name: str, chooser: Chooser, point: Any, process: Any) -> Any:
        task = process.work.name
        self._effects[name, task].update(map(str, point.effects - ANY_CODE))
        if self.shop.scheduler.is_down(point.resource):
            self._hit.add(point.resource)
        near, line = self._where_we_are() if self.files else (ELSEWHERE, None)
        if near := max(self._nearness[task, point], near):
            self._nearness[task, point] = near
            self._nearness[task, None] = max(self._nearness[task, None], near)
            self._reaching.add(name)
        fault = chooser(point, process)
        offered = self._plain.options[len(self._occasions) :]
        occasion = Occasion(self.shop.now, self._calls.count((process, point)), line)
        self._occasions.update((each.step, occasion) for each in offered)
        self._calls += [(process, point)] if point.kind == "call" else []
        return fault

    def _where_we_are(self) -> tuple[int, Hashable]:
        """How near the lesson's files, and which of their lines has led here."""
        nearest = WITHIN
        for frame, line in traceback.walk_stack(sys._getframe()):
            if frame.f_code.co_filename == self._scheduler_file:
                break  # any frames further out are those of another process, which has stalled
            # pytest imports the lab itself by way of `lessons/..`
            if (file := os.path.normpath(frame.f_code.co_filename)) in self.files:
                return nearest, (file, line)
            if file.startswith(SHOP) and file != PLUMBING:
                nearest = UNDER
        return ELSEWHERE, None


def task_of(option: Option) -> str:
    return option.step.place.rsplit(".", 2)[0]
