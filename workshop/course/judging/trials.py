"""Which runs a check plays. They are counted and never timed, so one code gets one verdict."""

import random
from bisect import bisect
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import islice

from sagalab import Fault, Option, Scenario
from workshop.course.judging.bench import ELSEWHERE, UNDER, WITHIN, Bench, task_of
from workshop.lab.histories import events_of, history
from workshop.lab.histories.events import DAY_S
from workshop.lab.histories.generator import THEMES, generate
from workshop.lab.scenarios import SCENARIOS, ShopScenario
from workshop.lab.shop import Shop

Trial = tuple[Scenario[Shop], Option | None]  # a scenario, and a fault to add to it

FAULTS = 280
TIMES = {ELSEWHERE: 1, UNDER: 2, WITHIN: 3}  # how often one sort of fault is tried, at most
LONGEST = 900  # the faults that a history offers; one with more is too slow to play again
AGES_S = (5 * 60, DAY_S)  # a fault is of another sort near a deadline, and once keys have expired
DEATHS = (Fault.CRASH, Fault.KILL_WORKER)
HARSH = ("redeliver", "wipe")  # no early lesson survives these, and they would hide all the rest


def trials(bench: Bench) -> Iterator[Trial]:
    """Each scenario as it stands, and then some with a fault added. Play each as it comes."""
    played: list[Scenario[Shop]] = []
    for scenario in _scenarios(bench):
        played.append(scenario)
        yield scenario, None
    yield from islice(_faults(bench, played), FAULTS)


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
    """Harm that lets the check go on is the solution's too, so that history has judged nothing."""
    yield scenario
    for event in HARSH:
        if bench.outcome(scenario).harm and event in (events := events_of(scenario)):
            yield (scenario := history([each for each in events if each != event]))


def _faults(bench: Bench, scenarios: list[Scenario[Shop]]) -> list[Trial]:
    """Each sort of fault takes turns, in one scenario after another. Nearer sorts get more."""
    pool = [
        (scenario, option, _sort_of(bench, scenario, option))
        for scenario in scenarios
        if _takes_faults(bench, scenario)
        for option in bench.outcome(scenario).options
        if scenario.tries(option)
    ]
    random.Random(0).shuffle(pool)
    met = Counter[Hashable]()

    def precedence(scenario: Scenario[Shop], sort: Hashable) -> tuple[int, bool, bool]:
        met[scenario.name, sort] += 1
        is_far = not bench.reaches_the_lesson(scenario)
        return met[scenario.name, sort], is_far, bool(events_of(scenario))

    turns = []
    for scenario, option, sort in sorted(pool, key=lambda each: precedence(each[0], each[2])):
        met[sort] += 1
        if (turn := met[sort] / TIMES[bench.nearness(option)]) <= 1:
            turns.append((turn, scenario, option))
    return [(scenario, option) for _, scenario, option in sorted(turns, key=lambda each: each[0])]


def _sort_of(bench: Bench, scenario: Scenario[Shop], option: Option) -> Hashable:
    """Faults of one sort mostly end alike. The sorts are finest in the lesson's own files."""
    fault = "death" if option.what in DEATHS else option.step.fault
    if (near := bench.nearness(option)) != WITHIN:
        return fault, task_of(option), near
    age = bisect(AGES_S, bench.outcome(scenario).times[option.step])
    made_for_it = isinstance(scenario, ShopScenario) and scenario.faults
    return fault, task_of(option), option.point, scenario.name if made_for_it else age


def _takes_faults(bench: Bench, scenario: Scenario[Shop]) -> bool:
    plain = bench.outcome(scenario)
    return not events_of(scenario) or (not plain.harm and len(plain.options) <= LONGEST)
