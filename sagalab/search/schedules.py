"""One run of a scenario under one schedule: a few faults, each at a named point."""

import re
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations, product
from typing import Any, Generic, NamedTuple, TypeVar

from sagalab.faults import DEATHS, Endless, Exited, Fault, Impossible, NeverSettles, Point, Stall
from sagalab.runtime.errors import Raised, where
from sagalab.runtime.execution import seeded
from sagalab.scheduler.deliveries import DELIVERY
from sagalab.scheduler.simulation import Simulation
from sagalab.scheduler.sql_process import SqlProcess

S = TypeVar("S", bound=Simulation)

NEVER_SETTLES = "never settles"
EXITS = "exits"
UNSPEAKABLE = re.compile(r"[^\w.:-]")  # in a schedule's name, which a shell must leave whole
STALLABLE = ("begin", "statement", "commit", "publish", "call")
WORDS = {
    Fault.CRASH: "crashes before {doing}",
    Fault.KILL_WORKER: "dies with its whole worker before {doing}",
    Fault.RECYCLE: "runs in a new child, which has nothing that the last task left",
    Fault.SLOW: "reaches its time limit while {doing}",
    Fault.SLOW_REPLY: "reaches its time limit while it waits for the reply to {doing}",
    Fault.REDELIVER: "outlasts the visibility timeout, and is delivered again",
    Fault.FAIL: "fails once at {doing}",
    Fault.OUTAGE: "finds the {resource} down when {doing}",
    Fault.LOSE: "is lost",
    Fault.DUPLICATE: "arrives twice",
    Fault.OVERLAP: "stalls before {doing}, while a second copy of it runs",
    Fault.OUTRUN: "stalls before {doing}, while a second copy of it runs, and all that follows",
    Fault.DELAY: "is held up past every deadline",
    Fault.LOSE_REPLY: "gets no reply after {doing}",
    Fault.LAND_LATE: "times out {doing}, and the request lands just after",
    Fault.LAND_LAST: "times out {doing}, and the request lands after every deadline",
    Fault.STORE_ERROR: "gets a 500, stored under its key, after {doing}",
    Fault.FORGET_KEY: "finds its key forgotten when {doing}",
    Fault.TOO_MANY: "gets a 429 when {doing}",
    Fault.TRY_LATER: "gets a 451 when {doing}",
    Fault.SERVER_ERROR: "gets a 500 when {doing}",
}


class Damage(NamedTuple):
    kind: str  # what the counts go by, such as "charged twice"
    text: str


class Step(NamedTuple):
    fault: str
    place: str  # "capture_card.commit.2": the second commit of any capture_card in this run

    def __str__(self) -> str:
        return f"{self.fault}@{self.place}"


Schedule = tuple[Step, ...]
Audit = Callable[[S], Iterable[tuple[str, str]]]  # each damage's kind and text


class BadSchedule(ValueError):
    """It cannot be read, or this code never comes to one of its points."""


class _SeenBefore(Exception):
    pass


def always(_: object) -> bool:
    return True


@dataclass(frozen=True)
class Interruption(Generic[S]):
    """Something that happens while a process is stalled."""

    name: str
    label: str  # after "while"
    happen: Callable[[S], object]
    possible: Callable[[S], bool] = always
    anywhere: bool = False  # even between two statements that locks protect, as a deadlock needs


def _wait_out(simulation: Simulation) -> None:
    simulation.wait(simulation.scheduler.much_later() - simulation.now)


def _others_wait(simulation: Simulation) -> bool:
    return simulation.scheduler.next_due() is not None


def _clients_wait(simulation: Simulation) -> bool:
    return bool(simulation.clients)


STALLS: tuple[Interruption[Any], ...] = (
    Interruption(
        "overtake", "the waiting messages overtake it", Simulation.run, _others_wait, True
    ),
    Interruption(
        "next-request", "the next request runs", Simulation.next_client, _clients_wait, True
    ),
    Interruption("stall", "everything else runs on, past every deadline", _wait_out),
)


@dataclass(frozen=True)
class Scenario(Generic[S]):
    name: str
    play: Callable[[S], object]  # what the customers do; the explorer then lets time pass
    interruptions: tuple[Interruption[S], ...] = STALLS
    possible: Callable[[S], bool] = always  # false if this code has no such feature yet
    tries: Callable[["Option"], bool] = always  # the faults that a search of it adds
    first: Collection[str] = ()  # if given, a schedule begins only with a fault of these names


class Option(NamedTuple):
    """A fault that could be added to a schedule."""

    step: Step
    point: Point
    what: Fault | Interruption[Any]
    who: str = ""  # "web", "beat" or the name of a queue

    @property
    def label(self) -> str:
        who, doing = self.step.place.rsplit(".", 2)[0], self.point.doing
        if isinstance(self.what, Interruption):
            return f"{who} stalls before {doing}, while {self.what.label}"
        return f"{who} {WORDS[self.what].format(doing=doing, resource=self.point.resource)}"


@dataclass
class Run(Generic[S]):
    """After `play`, the simulation holds the run's history."""

    simulation: S
    scenario: Scenario[S]
    schedule: Schedule = ()
    taken: list[Option] = field(default_factory=list)  # the faults that happened
    options: list[Option] = field(default_factory=list)  # what could follow the last of them
    damage: list[Damage] = field(default_factory=list)
    errors: list[Raised] = field(default_factory=list)  # exceptions that no fault explains
    lines: list[str] = field(default_factory=list)  # the app's file and line at each fault taken
    endless: bool = False  # a process had to be stopped in a loop
    impossible: bool = False  # it was given up at a deadlock that PostgreSQL might not have
    seen: Container[Hashable] | None = None  # states whose future is known: the run stops at one
    stopped_at: Hashable = None
    states: list[tuple[Hashable, int]] = field(default_factory=list)  # with len(options) by then

    @seeded()
    def play(self, audit: Audit[S], told: bool = True, branching: bool = True) -> "Run[S]":
        self._planned = {step.place: step.fault for step in self.schedule}
        self._visits: dict[tuple[str, str], int] = {}
        self._branching, self._settling = branching, False
        self.simulation.reset(self._choose, told)
        self.simulation.scheduler.grain_s = 1  # jitter would make every run after a retry a new one
        try:
            self.scenario.play(self.simulation)
            self._settling = self.seen is not None and self.simulation.memories() is not None
            self.simulation.settle()
        except _SeenBefore:
            pass
        except Impossible:
            self.impossible = True
        except NeverSettles as error:
            self.damage = [Damage(NEVER_SETTLES, str(error))]
            self.endless = isinstance(error, Endless)
        except Exited as error:
            self.damage = [Damage(EXITS, str(error))]
        else:
            self.damage = [Damage(str(kind), text) for kind, text in audit(self.simulation)]
        self.errors = self.simulation.scheduler.errors
        return self

    @property
    def title(self) -> str:
        faults = "; then ".join(option.label for option in self.taken)
        return f"{self.scenario.name}: {faults or 'no fault'}"

    @property
    def verdict(self) -> str:
        if not self.damage:
            return "The books balance."
        if self.damage[0].kind in (NEVER_SETTLES, EXITS):
            return self.damage[0].text
        return f"The books do not balance: {'; '.join(each.text for each in self.damage)}."

    def _choose(self, point: Point, process: SqlProcess) -> Fault | Stall | None:
        if self._settling and point is DELIVERY and not self._planned:
            self._note_state(process)
        if not (self._planned or self._branching):
            return None
        name = UNSPEAKABLE.sub("_", process.work.name), point.kind
        visit = self._visits[name] = self._visits.get(name, 0) + 1
        place = f"{name[0]}.{name[1]}.{visit}"
        if not self._planned:
            self.options += self._options(place, point, process)
        elif place in self._planned:
            for option in self._options(place, point, process):
                if option.step.fault == self._planned[place]:
                    return self._take(option, process)
        return None

    def _note_state(self, process: SqlProcess) -> None:
        if (
            self.seen is not None and not self.simulation.scheduler.running
        ):  # a stalled process is no value
            state = process.work.key, self.simulation.scheduler.state(), self.simulation.memories()
            if state in self.seen:
                self.stopped_at = state
                raise _SeenBefore
            self.states.append((state, len(self.options)))

    def _options(self, place: str, point: Point, process: SqlProcess) -> list[Option]:
        faults = process.faults_at(point)
        if self.simulation.scheduler.is_down(point.resource):  # it fails whatever else we choose
            faults = tuple(fault for fault in faults if fault in DEATHS)
        whats: list[Fault | Interruption[S]] = list(faults)
        if point.kind in STALLABLE:
            whats += self._stalls(point, process)
        who = "beat" if process.by_beat else process.work.actor
        return [Option(Step(_name(each), place), point, each, who) for each in whats]

    def _stalls(self, point: Point, process: SqlProcess) -> Iterator[Fault | Interruption[S]]:
        """Between two statements that locks protect, little can happen that could not later."""
        for each in self.scenario.interruptions:
            if (each.anywhere or not point.guarded) and each.possible(self.simulation):
                yield each
        if process.again:
            yield Fault.OVERLAP
            if not process.held:
                yield Fault.OUTRUN

    def _take(self, option: Option, process: SqlProcess) -> Fault | Stall:
        del self._planned[option.step.place]
        self.taken.append(option)
        self.lines.append(where() if process.scheduler.told else "")
        if isinstance(option.what, Interruption):
            return Stall(partial(option.what.happen, self.simulation), row_locks=True)
        if option.what in (Fault.OVERLAP, Fault.OUTRUN):
            return Stall(partial(self._overlap, process, option.what), row_locks=True)
        return option.what

    def _overlap(self, process: SqlProcess, fault: Fault) -> None:
        assert process.again
        process.mishap(f"a second copy of {process.work.name} starts")
        process.again()
        if fault is Fault.OUTRUN:
            self.simulation.run()


def _name(what: Fault | Interruption[Any]) -> str:
    return what.name if isinstance(what, Interruption) else what.value


def replay(simulation: S, scenario: Scenario[S], schedule: Schedule, audit: Audit[S]) -> Run[S]:
    """Run the real code under one schedule. `simulation.history` then tells it."""
    if not scenario.possible(simulation):
        raise BadSchedule(f"this code cannot run the scenario {scenario.name}")
    run = Run(simulation, scenario, schedule).play(audit)
    if run.impossible:
        raise BadSchedule("two processes wait for each other, and PostgreSQL might not make them")
    happened = [option.step for option in run.taken]
    if missed := [step for step in schedule if step not in happened]:
        raise BadSchedule(f"this code never gives the fault {missed[0]} a chance")
    return run


def shrink(simulation: S, scenario: Scenario[S], schedule: Schedule, audit: Audit[S]) -> Schedule:
    """The fewest of these faults that still do the same damage.

    Dropping a fault renumbers the points after it, so each other fault is also tried at every
    earlier visit of its point.
    """

    def kinds(candidate: Schedule) -> tuple[set[str], Schedule]:
        run = Run(simulation, scenario, candidate).play(audit, told=False, branching=False)
        return {each.kind for each in run.damage}, tuple(option.step for option in run.taken)

    wanted, _ = kinds(schedule)
    for size in range(len(schedule)):
        for kept in combinations(schedule, size):
            for candidate in product(*map(_at_each_visit, kept)):
                found, happened = kinds(candidate)
                if wanted <= found:
                    return happened
    return schedule


def write_schedule(scenario: Scenario[Any], schedule: Schedule) -> str:
    """One word that no shell splits: `paid/crash@capture_card.commit.1/lose@...`."""
    return "/".join([scenario.name, *map(str, schedule)])


def read_schedule(text: str, scenarios: Iterable[Scenario[S]]) -> tuple[Scenario[S], Schedule]:
    name, *steps = text.strip().split("/")
    by_name = {scenario.name.lower(): scenario for scenario in scenarios}
    if name.lower() not in by_name:
        raise BadSchedule(f"no scenario is called {name!r}; choose from {', '.join(by_name)}")
    for step in steps:
        if not re.fullmatch(r"[\w-]+@[^@]+\.\w+\.[1-9]\d*", step):
            raise BadSchedule(f"{step!r} is not a fault, such as crash@capture_card.commit.1")
    return by_name[name.lower()], tuple(Step(*step.split("@")) for step in steps)


def _at_each_visit(step: Step) -> list[Step]:
    point, _, last = step.place.rpartition(".")
    return [Step(step.fault, f"{point}.{visit}") for visit in range(int(last), 0, -1)]
