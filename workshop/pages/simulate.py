"""One scenario, with one fault, on one stage: `python -m workshop.pages.simulate`.

A process can hold only one stage, so the Simulator page runs this once for each that it shows.
"""

import json
import logging
import sys
from collections import Counter
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from workshop import mistakes
from workshop.course import stages
from workshop.course.catalogue import CourseError
from workshop.orphans import end_with
from workshop.pages.stories import STORIES

if TYPE_CHECKING:
    from sagalab import Option

THEN = "; then "


def simulate(scenario_name: str, fault: str) -> dict[str, Any]:
    """The faults that this stage offers, and the run with this one, or with none if it lacks it.

    `fault` is a label, several joined by THEN, or the steps of a schedule, each after a slash.
    """
    from sagalab import Audit, Run, Scenario
    from workshop.lab import histories
    from workshop.lab.shop import Shop  # only now, since it imports the app
    from workshop.pages.scenes import scenes_of

    harm: list[tuple[str, str]] = []
    audit: Audit[Shop]
    if story := STORIES.get(scenario_name):

        def play(shop: Shop) -> None:
            harm[:] = story.play(shop)

        def possible(shop: Shop) -> bool:
            return not story.cancels or "cancel" in shop.app.blueprints

        def books(shop: Shop) -> list[tuple[str, str]]:
            return [(each.damage, each.text) for each in shop.findings()]

        scenario, audit = Scenario(scenario_name, play, possible=possible), books
    else:
        scenario, _ = histories.read(scenario_name)
        audit = histories.audit_for(scenario)
    with Shop() as shop:
        if not scenario.possible(shop):
            return {"error": "The shop cannot do this yet."}
        run = Run(shop, scenario).play(audit)
        faults = _by_label(run.options)
        met = []
        for wanted in fault.split("/")[1:] if fault.startswith("/") else fault.split(THEN):
            options = _by_label(run.options)
            if not (label := _counterpart(wanted, options)):
                break
            met.append(label)
            run = Run(shop, scenario, (*run.schedule, options[label].step)).play(audit)
        else:
            fault = THEN.join(met)
        scenes = scenes_of(shop.history.frames())
    verdict = {"damage": run.damage, "harm": harm}
    whole = fault if fault == THEN.join(met) else None
    return {"faults": list(faults), "met": whole, "scenes": scenes, **verdict}


def _counterpart(fault: str, labels: "dict[str, Option]") -> str | None:
    """A lesson may split or rename a task, so the same words about one other task will do."""
    for label, option in labels.items():
        if fault in (label, str(option.step)):
            return label
    alike = [each for each in labels if each.partition(" ")[2] == fault.partition(" ")[2]]
    return alike[0] if len(alike) == 1 else None


def _by_label(options: "list[Option]") -> "dict[str, Option]":
    """Words mean the same at every stage. A point's number does not."""
    labelled, seen = {}, Counter[str]()
    for option in options:
        seen[option.label] += 1
        again = f" (#{seen[option.label]})" if seen[option.label] > 1 else ""
        labelled[option.label + again] = option
    return labelled


def main() -> None:
    end_with(int(sys.argv[1]))
    logging.basicConfig(handlers=[logging.NullHandler()])
    try:
        stages.activate_from_environment()
        with redirect_stdout(sys.stderr):  # a learner's code may print
            outcome = simulate(*json.load(sys.stdin))
    except CourseError as error:
        outcome = {"error": str(error)}
    except Exception as error:
        outcome = {"error": mistakes.describe(error, stages.work_folder())}
    json.dump(outcome, sys.stdout)


if __name__ == "__main__":
    main()
