"""The second half of a lesson's verdict: explore the code for damage that it should prevent."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import sagalab
from sagalab import Option, Tree
from workshop.course.catalogue import CourseError, Lesson
from workshop.course.promises import ANY_FAULT, Promised, promised
from workshop.course.results import Breach, traceback_of
from workshop.lab.scenarios import SCENARIOS, ShopScenario, judge, open_shop
from workshop.lab.shop import Shop

Progress = Callable[[str, int], object]  # is told the scenario, and how many more schedules held


def first_breach(lesson: Lesson, progress: Progress = lambda scenario, more: None) -> Breach | None:
    """Runs with no fault come first, so the story is as short as any. The stage must be active."""
    scenarios = [_named(lesson, name) for name in lesson.search]
    others = [each for each in SCENARIOS if each not in scenarios]
    memory: dict[str, Tree] = {}
    faults: dict[str, list[Option]] = {}
    with sagalab.quietly(), open_shop() as shop:
        if impossible := [each for each in scenarios if not each.possible(shop)]:
            return _missing(impossible[0])
        others = [each for each in others if each.possible(shop) and _matters(lesson, each)]
        for scenario in sorted([*scenarios, *others], key=SCENARIOS.index):
            shop.scheduler.memory = memory
            run = sagalab.Run(shop, scenario).play(judge, told=False)
            if any(each.kind in promised(lesson, scenario.name, None) for each in run.damage):
                return _told(lesson, shop, scenario.name)
            faults[scenario.name] = [each for each in run.options if _tried(lesson, scenario, each)]
            progress("", 1)
    for scenario in scenarios:
        for kinds, steps in _by_promise(lesson, scenario, faults[scenario.name]).items():
            search = sagalab.Search(open_shop, partial(_damage, kinds), stop_at_first=True)
            narrowed = replace(scenario, tries=partial(_is_among, steps))
            report = sagalab.explore(
                search, [narrowed], partial(_relay, progress, scenario), memory=memory
            )
            for example in report.examples.values():
                with sagalab.quietly(), open_shop() as shop:
                    return _told(lesson, shop, example)
    return None


def _named(lesson: Lesson, name: str) -> ShopScenario:
    for scenario in SCENARIOS:
        if scenario.name == name:
            return scenario
    raise CourseError(f"{lesson.id} searches the scenario {name!r}, and there is none.")


def _matters(lesson: Lesson, scenario: ShopScenario) -> bool:
    """A scenario that the lesson does not search is run once, if a promise names it."""
    return any(promise.scenarios for _, promise in promised(lesson, scenario.name, None).made)


def _tried(lesson: Lesson, scenario: ShopScenario, fault: Option) -> bool:
    wanted = lesson.search.get(scenario.name, ())
    return scenario.tries(fault) if ANY_FAULT in wanted else fault.step.fault in wanted


def _by_promise(
    lesson: Lesson, scenario: ShopScenario, faults: list[Option]
) -> dict[Promised, set[sagalab.Step]]:
    """One search judges all its schedules alike, so faults are grouped by what they may do."""
    groups: dict[Promised, set[sagalab.Step]] = {}
    for fault in faults:
        if kinds := promised(lesson, scenario.name, fault):
            groups.setdefault(kinds, set()).add(fault.step)
    return groups


def _is_among(steps: set[sagalab.Step], fault: Option) -> bool:
    return fault.step in steps


def _damage(kinds: Promised, shop: Shop) -> Iterator[tuple[str, str]]:
    """The run with no fault has been judged already, by promises of its own."""
    return (each for each in judge(shop) if shop.expected.faulted and each[0] in kinds)


def _relay(progress: Progress, scenario: ShopScenario, done: int, more: int) -> None:
    progress(scenario.name, done)


def _told(lesson: Lesson, shop: Shop, schedule: str) -> Breach:
    """The schedule once more, with none of the explorer's short cuts, to hear its story."""
    shop.scheduler.memory = None
    run = sagalab.replay(shop, *sagalab.read_schedule(schedule, SCENARIOS), judge)
    kinds = promised(lesson, run.scenario.name, run.taken[0] if run.taken else None)
    run.damage = [each for each in run.damage if each.kind in kinds] or run.damage
    broken = next(filter(None, (kinds.broken_by(each.kind) for each in run.damage)), None)
    label = _named(lesson, run.scenario.name).label
    return Breach(
        schedule=schedule,
        title=run.title if run.taken else f"{schedule}: {label[:1].lower()}{label[1:]}",
        story=shop.history.story(),
        verdict=_verdict(run),
        promise=f"Lesson {broken[0].short} promises: {broken[1].says}" if broken else "",
        line=next((line for line in run.lines if lesson.id in line), ""),
        traceback=traceback_of(run.errors),
    )


def _verdict(run: sagalab.Run[Shop]) -> str:
    return "\n".join(f"{each.kind.capitalize()}: {each.text.rstrip('.')}." for each in run.damage)


def _missing(scenario: ShopScenario) -> Breach:
    cause = "A route or a beat job that it needs is not in app/wiring.py."
    return Breach("", f"{scenario.name}: the shop cannot run this scenario", "", cause)
