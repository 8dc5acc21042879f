"""The orders in which requests and messages arrive.

A stalled process lets those behind it go first. So for any two to race both ways round with one
fault, each must come first in some scenario.
"""

from collections.abc import Iterator
from functools import partial
from itertools import permutations

from sagalab.plugin.plan import Plan
from sagalab.plugin.trial import Trial
from sagalab.search.schedules import Scenario


def scenarios(plan: Plan, name: str) -> list[Scenario[Trial]]:
    listed = list(range(len(plan.when)))
    usual = Scenario(name, partial(Trial.play, order=listed))
    return [usual, *(_others(plan, name, listed) if plan.faults else ())]


def _others(plan: Plan, name: str, listed: list[int]) -> Iterator[Scenario[Trial]]:
    if "next-request" not in plan.without and len(listed) > 1:
        tried = [[plan.when[number] for number in listed]]
        for pair in permutations(listed, 2):
            order = [*(number for number in listed if number not in pair), *pair]
            if (functions := [plan.when[number] for number in order]) not in tried:
                tried.append(functions)
                numbers = "-".join(str(number + 1) for number in order)
                play = partial(Trial.play, order=order)
                yield Scenario(f"{name}+order-{numbers}", play, first=["next-request"])
        for late in listed:
            if plan.when[late] not in plan.when[late + 1 :]:
                order = [*(number for number in listed if number != late), late]
                play = partial(Trial.play, order=order, last_is_late=True)
                yield Scenario(f"{name}+late-{late + 1}", play, first=["next-request"])
    if "overtake" not in plan.without:
        play = partial(Trial.play, order=listed, newest_first=True)
        yield Scenario(f"{name}+newest-first", play, first=["overtake"])
