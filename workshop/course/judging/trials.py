"""Which runs a check plays. They are counted and never timed, so one code gets one verdict."""

import random
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from itertools import islice
from typing import NamedTuple

from sagalab import Fault, Option, Scenario
from workshop.course.judging.bench import ELSEWHERE, UNDER, WITHIN, Bench, task_of
from workshop.lab.histories import events_of, history
from workshop.lab.histories.generator import THEMES, generate
from workshop.lab.histories.player import DAY_S
from workshop.lab.scenarios import SCENARIOS, ShopScenario
from workshop.lab.shop import Shop

Trial = tuple[Scenario[Shop], Option | None]  # a scenario, and a fault to add to it

FAULTS = 280
FEW = 25  # a scenario that is about one thing gets all its near faults, if it has no more
SHARES = {ELSEWHERE: 1, UNDER: 2, WITHIN: 3}  # of the faults, for each sort
AGES_S = (5 * 60, DAY_S)  # a fault is of another sort near a deadline, and once keys have expired
DEATHS = (Fault.CRASH, Fault.KILL_WORKER)


class Candidate(NamedTuple):
    scenario: Scenario[Shop]
    option: Option
    nearness: int
    sort: Hashable
    spot: Hashable  # the kind of fault, and the line of the lesson's files that leads to it

    @property
    def is_aimed(self) -> bool:
        return self.nearness != ELSEWHERE and _is_about_one_thing(self.scenario)


def trials(bench: Bench) -> Iterator[Trial]:
    """Each scenario as it stands, and then some with a fault added. Play each as it comes."""
    played: list[Scenario[Shop]] = []
    for scenario in _scenarios(bench):
        played.append(scenario)
        yield scenario, None
    yield from ((each.scenario, each.option) for each in _sample(_faults(bench, played)))


def _sample(pool: list[Candidate]) -> Iterator[Candidate]:
    """The first `FAULTS`, and enough others that each of the learner's lines meets each fault."""
    aimed = Counter(each.scenario.name for each in pool if each.is_aimed)
    spots: set[Hashable] = set()
    for number, each in enumerate(pool):
        is_one_of_few = each.is_aimed and aimed[each.scenario.name] <= FEW
        if number < FAULTS or is_one_of_few or each.spot not in spots:
            spots.add(each.spot)
            yield each


def _scenarios(bench: Bench) -> Iterator[Scenario[Shop]]:
    """A theme is left after its first history, if that never comes to the lesson's files."""
    yield from (each for each in SCENARIOS if each.possible(bench.shop))
    for theme, times in THEMES.items():
        possible = (each for each in map(history, generate(theme)) if each.possible(bench.shop))
        for number, scenario in enumerate(islice(possible, times)):
            yield from _ever_milder(bench, scenario)
            if not (number or bench.reaches_the_lesson(scenario)):
                break


def _ever_milder(bench: Bench, scenario: Scenario[Shop]) -> Iterator[Scenario[Shop]]:
    """Two events can hide a mistake, so the history is also played without them.

    A redelivery may finish what the code had left undone. A wipe harms an early lesson's solution
    too, and then the history has judged nothing.
    """
    yield scenario
    if "redeliver" in events_of(scenario):
        yield (scenario := _without("redeliver", scenario))
    if "wipe" in events_of(scenario) and bench.outcome(scenario).harm:
        yield _without("wipe", scenario)


def _without(event: str, scenario: Scenario[Shop]) -> Scenario[Shop]:
    return history([each for each in events_of(scenario) if each != event])


def _faults(bench: Bench, scenarios: list[Scenario[Shop]]) -> list[Candidate]:
    """Each sort of fault takes turns: at one point after another, in one scenario after another."""
    pool = [
        _candidate(bench, scenario, option)
        for scenario in scenarios
        if not (events_of(scenario) and bench.outcome(scenario).harm)
        for option in bench.outcome(scenario).options
        if scenario.tries(option)
    ]
    random.Random(0).shuffle(pool)
    pool.sort(key=lambda c: (not bench.reaches_the_lesson(c.scenario), bool(events_of(c.scenario))))
    pool = _in_turns(pool, lambda each: (each.sort, each.option.point, each.scenario.name))
    pool = _in_turns(pool, lambda each: (each.sort, each.option.point))
    return _in_turns(pool, lambda each: each.sort, lambda each: SHARES[each.nearness])


def _candidate(bench: Bench, scenario: Scenario[Shop], option: Option) -> Candidate:
    """Faults of one sort mostly end alike. The sorts are finest in the lesson's own files."""
    fault = "death" if option.what in DEATHS else option.step.fault
    sort: Hashable = fault, task_of(option)
    at_s, earlier_calls, line = bench.outcome(scenario).occasions[option.step]
    if (near := bench.nearness(option)) == WITHIN:
        setting = scenario.name if _is_about_one_thing(scenario) else bisect(AGES_S, at_s)
        sort = sort, option.point, earlier_calls, setting
    return Candidate(scenario, option, near, (sort, near, line), (fault, line))


def _is_about_one_thing(scenario: Scenario[Shop]) -> bool:
    return isinstance(scenario, ShopScenario) and bool(scenario.faults)


def _in_turns(
    pool: list[Candidate],
    group: Callable[[Candidate], Hashable],
    share: Callable[[Candidate], float] = lambda _: 1,
) -> list[Candidate]:
    """In each round, a group gets as many turns as its share."""
    met = Counter[Hashable]()

    def round_of(candidate: Candidate) -> float:
        met[key := group(candidate)] += 1
        return met[key] / share(candidate)

    return sorted(pool, key=round_of)
