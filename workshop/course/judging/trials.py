"""Which runs a check plays. They are counted and never timed, so one code gets one verdict."""

import random
from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import islice

from sagalab import Option, Scenario
from workshop.course.judging.bench import ELSEWHERE, UNDER, WITHIN, Bench, task_of
from workshop.lab.histories import events_of, history
from workshop.lab.histories.generator import THEMES, Theme, generate
from workshop.lab.scenarios import SCENARIOS
from workshop.lab.shop import Shop

Trial = tuple[Scenario[Shop], Option | None]  # a scenario, and a fault to add to it

OF_EACH_THEME = 4  # histories
OF_THE_NEAREST = 24  # more, from the few themes that reach some line of the lesson's files
FAULTS = 320
TIMES = {ELSEWHERE: 1, UNDER: 4, WITHIN: 10}  # how often one sort of fault is tried, at most
LONGEST = 900  # the faults that a history offers; one with more is too slow to play again


def trials(bench: Bench) -> Iterator[Trial]:
    """Each scenario as it stands, and then some with a fault added. Play each as it comes."""
    played: list[Scenario[Shop]] = []
    for scenario in _scenarios(bench):
        played.append(scenario)
        yield scenario, None
    yield from islice(_faults(bench, played), FAULTS)


def _scenarios(bench: Bench) -> Iterator[Scenario[Shop]]:
    yield from (each for each in SCENARIOS if each.possible(bench.shop))
    sources = {theme: _histories(bench, theme) for theme in THEMES}
    reached: dict[Theme, set[Hashable]] = {theme: set() for theme in THEMES}
    for theme, source in sources.items():
        for scenario in islice(source, OF_EACH_THEME):
            yield scenario
            options = bench.outcome(scenario).options
            reached[theme] |= {_place(each) for each in options if bench.nearness(each) == WITHIN}
    themes = Counter(place for places in reached.values() for place in places)
    nearest = [theme for theme in THEMES if any(themes[place] <= 2 for place in reached[theme])]
    nearest = nearest or [theme for theme in THEMES if reached[theme]] or [*THEMES]
    for theme in nearest:
        yield from islice(sources[theme], OF_THE_NEAREST // len(nearest))


def _histories(bench: Bench, theme: Theme) -> Iterator[Scenario[Shop]]:
    """Those that this stage can play, each once."""
    names = dict.fromkeys(tuple(each) for each in islice(generate(theme), 2 * OF_THE_NEAREST))
    return (each for each in map(history, names) if each.possible(bench.shop))


def _faults(bench: Bench, scenarios: list[Scenario[Shop]]) -> list[Trial]:
    """Every sort of fault comes once before any comes twice, but the lesson's own files lead."""
    pool = [
        (scenario, option)
        for scenario in scenarios
        if not events_of(scenario) or len(bench.outcome(scenario).options) <= LONGEST
        for option in bench.outcome(scenario).options
        if scenario.tries(option)
    ]
    random.Random(0).shuffle(pool)
    met = Counter[Hashable]()

    def sort_of(option: Option) -> Hashable:
        near = bench.nearness(option)
        return option.step.fault, _place(option) if near == WITHIN else (task_of(option), near)

    def times_in_its_scenario(trial: tuple[Scenario[Shop], Option]) -> tuple[int, bool]:
        met[key := (trial[0].name, sort_of(trial[1]))] += 1
        return met[key], bool(events_of(trial[0]))

    turns = []
    for scenario, option in sorted(pool, key=times_in_its_scenario):
        met[sort := sort_of(option)] += 1
        if (turn := met[sort] / TIMES[bench.nearness(option)]) <= 1:
            turns.append((turn, scenario, option))
    return [(scenario, option) for _, scenario, option in sorted(turns, key=lambda each: each[0])]


def _place(option: Option) -> Hashable:
    return task_of(option), option.point
