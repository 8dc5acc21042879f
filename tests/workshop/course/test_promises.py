"""A misspelt name in a promise would make it cover nothing, and every answer would pass."""

import pytest

from app.audit import Damage
from sagalab.faults import Fault, Point
from sagalab.search.schedules import STALLABLE, Option, Step
from workshop import lab
from workshop.course.catalogue import find, numbered
from workshop.course.promises import ANY_FAULT, NO_FAULT, promised
from workshop.lab import judge
from workshop.lab.scenarios import SCENARIOS

NAMES = {each.name for each in SCENARIOS}
FAULTS = {*Fault, *(each.name for scenario in SCENARIOS for each in scenario.interruptions)}
KINDS = {*Damage, *(value for value in vars(judge).values() if isinstance(value, str))}
PLACES = {*STALLABLE, "request", "deliver", "finish", *lab.__all__}


def fault(name, who, *effects):
    return Option(Step(name, "x.commit.1"), Point("commit", "", "", frozenset(effects)), None, who)


@pytest.mark.parametrize("lesson", numbered(), ids=lambda lesson: lesson.id)
def test_a_lesson_names_only_what_the_lab_has(lesson):
    assert lesson.search.keys() <= NAMES
    assert {name for names in lesson.search.values() for name in names} <= {*FAULTS, ANY_FAULT}
    for promise in lesson.promises:
        assert set(promise.scenarios) <= NAMES
        assert set(promise.faults) <= {*FAULTS, NO_FAULT}
        assert {*promise.prevents, *promise.allows} <= KINDS
        assert set(promise.at) <= PLACES
        assert set(promise.within) <= {"web", "beat", "orders", "inventory", "payments"}


def test_damage_counts_from_the_lesson_that_prevents_it():
    duplicate = fault("duplicate", "inventory")

    counts = [
        n for n in range(4, 17) if "stock leaked" in promised(find(str(n)), "paid", duplicate)
    ]

    assert counts == list(range(6, 17))


def test_a_promise_that_a_lesson_gives_up_is_not_held_against_it():
    counts = ["stock leaked" in promised(find(n), "declined", None) for n in "123"]

    assert counts == [True, False, True]


def test_a_promise_can_depend_on_the_effect_that_the_fault_strikes():
    chain = find("celery_chain")

    assert "charged twice" in promised(chain, "paid", fault("crash", "payments", lab.CARD_TRIED))
    assert "charged twice" not in promised(chain, "paid", fault("crash", "payments"))
