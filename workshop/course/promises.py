"""Which damage counts against a lesson: what it, or an earlier lesson, is meant to prevent."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from workshop.course.catalogue import Lesson, Promise, find, numbered

if TYPE_CHECKING:
    from sagalab import Option

ANY_FAULT, NO_FAULT = "any", "none"
NEVER_RIGHT = ("never settles", "exits")  # every promise rules these out


@dataclass(frozen=True)
class Promised:
    """The promises that apply to one schedule, each with its lesson, the earliest first."""

    made: tuple[tuple[Lesson, Promise], ...]

    def __bool__(self) -> bool:
        return bool(self.made)

    def __contains__(self, kind: object) -> bool:
        return self.broken_by(str(kind)) is not None

    def broken_by(self, kind: str) -> tuple[Lesson, Promise] | None:
        """The latest, which is the nearest to what the learner is working on."""
        return next((each for each in reversed(self.made) if _rules_out(each[1], kind)), None)


def promised(lesson: Lesson, scenario: str, fault: Option | None) -> Promised:
    """The kinds of damage that must not follow from this fault, once the lesson is done."""
    made = (
        (maker, promise)
        for maker in numbered()
        if maker.id <= lesson.id
        for promise in maker.promises
        if _covers(promise, scenario, fault)
        and not (promise.until and find(promise.until).id <= lesson.id)
    )
    return Promised(tuple(made))


def _covers(promise: Promise, scenario: str, fault: Option | None) -> bool:
    if promise.scenarios and scenario not in promise.scenarios:
        return False
    if promise.faults and (fault.step.fault if fault else NO_FAULT) not in promise.faults:
        return False
    if not fault:
        return True
    place = {fault.point.kind, fault.point.resource, *fault.point.effects}
    return (not promise.within or fault.who in promise.within) and (
        not promise.at or not place.isdisjoint(promise.at)
    )


def _rules_out(promise: Promise, kind: str) -> bool:
    named = not promise.prevents or kind in (*promise.prevents, *NEVER_RIGHT)
    return named and kind not in promise.allows
