"""The solution's side of the verdict: `python -m workshop.course.judging.solution`.

A process holds one stage, so this one holds the solution, and answers questions line by line.
"""

from __future__ import annotations

import json
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import sagalab
from workshop.course import stages
from workshop.lab import histories
from workshop.lab.histories.setbacks import SALE_LOST, SETBACKS
from workshop.lab.scenarios import open_shop

if TYPE_CHECKING:
    from workshop.course.judging.bench import Bench
    from workshop.lab.shop import Shop

# These repeat nothing and lose nothing, so the damage of a crash or a duplicate is no excuse.
ERRORS = (sagalab.Fault.FAIL, sagalab.Fault.OUTAGE)


def avoided(
    bench: Bench, name: str, fault: list[str] | None, kinds: list[str], struck: list[str]
) -> set[str]:
    """The kinds of damage that the solution avoids in this scenario, with such a fault."""
    scenario, _ = histories.read(name)
    if not scenario.possible(bench.shop):
        return set()
    plain, is_listed = bench.outcome(scenario), not histories.events_of(scenario)
    if not (is_listed or plain.struck.issuperset(struck)):
        return set()  # it was not in the way of a fault, which is luck and not survival
    alike = _most_alike(bench, scenario, fault) if fault else [None]
    left, survives = set(kinds), bool(alike)
    for step in alike:
        done = bench.outcome(scenario, step).kinds
        left, survives = left - done, done <= SETBACKS
        if SALE_LOST in done - plain.kinds:  # it had no mail to send, so it did no better
            left.discard("not mailed")
        if not (left and survives):
            break
    if survives and fault and not is_listed:
        # Which rows a job has in one batch is luck, and so is which of them a fault repeats.
        name = fault[0].split()[0]
        family = ERRORS if name in ERRORS else (name,)
        for each in plain.options:
            if left and each.who == "beat" and each.step.fault in family:
                left -= bench.outcome(scenario, each.step).kinds
    if survives or not is_listed:
        return left if survives else set()
    # A later lesson mends this fault, and until then one answer may fail otherwise than another.
    for step in [None, *_excuses(bench, scenario, fault, bool(alike))]:
        left = left and left - bench.outcome(scenario, step).kinds
    return left


def _excuses(
    bench: Bench, scenario: sagalab.Scenario[Shop], fault: list[str] | None, has_its_like: bool
) -> list[sagalab.Step]:
    """The faults whose damage to the solution excuses the same damage by this one."""
    options, name = bench.outcome(scenario).options, fault and fault[0].split()[0]
    if name in ERRORS:
        options = [each for each in options if each.step.fault in ERRORS]
    if fault and has_its_like and fault[-1] == f"{name} in beat":
        options = [each for each in options if each.who == "beat"]
    steps = [each.step for each in options]
    return sorted(steps, key=lambda s: (not bench.has_played(scenario, s), s.fault != name))


def _most_alike(
    bench: Bench, scenario: sagalab.Scenario[Shop], fault: list[str]
) -> list[sagalab.Step | None]:
    """Code that is built differently has other points, so every nearest one must be survived."""
    options = bench.outcome(scenario).options
    ours = [(bench.likenesses(scenario, each), each.step) for each in options]
    for likeness in fault:
        if steps := [step for likenesses, step in ours if likeness in likenesses]:
            return [*steps]
    return []


def main() -> None:
    stages.activate_from_environment()
    from workshop.course.judging.bench import Bench  # only now, since it imports the app

    answers = sys.stdout
    with redirect_stdout(sys.stderr), sagalab.quietly(), open_shop() as shop:
        bench = Bench(shop)
        for line in sys.stdin:
            print(json.dumps(sorted(avoided(bench, *json.loads(line)))), file=answers, flush=True)


if __name__ == "__main__":
    main()
