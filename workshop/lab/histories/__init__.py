"""Histories: scenarios that are made of events, and so can be generated, named and shortened.

A history's name is its events, joined by `+`, as in `down:broker+buy:ann:a:mug:good+up`.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import sagalab
from sagalab import Option, Scenario, Step
from workshop.lab.histories.events import EVENTS
from workshop.lab.histories.player import Player
from workshop.lab.histories.setbacks import judge_history
from workshop.lab.scenarios import SCENARIOS, ShopScenario, judge

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

# A history says for itself when a deadline passes, so no fault that moves the clock is added.
JUMPS = ("stall", "sweep", "expire", "delay", "land-last", "forget-key")


def history(events: Sequence[str]) -> ShopScenario:
    return ShopScenario(
        "+".join(events),
        partial(_play, tuple(events)),
        possible=partial(_possible, tuple(events)),
        tries=_keeps_the_time,
        label="A generated history",
    )


def is_a_history(name: str) -> bool:
    return all(word in EVENTS for word in name.split("+"))


def events_of(scenario: Scenario[Shop]) -> list[str]:
    """A scenario from the list has none."""
    return scenario.name.split("+") if is_a_history(scenario.name) else []


def audit_for(scenario: Scenario[Shop]) -> sagalab.Audit[Shop]:
    return judge_history if events_of(scenario) else judge


def read(schedule: str) -> tuple[Scenario[Shop], tuple[Step, ...]]:
    """A listed scenario or a history, and the faults that are added to it."""
    words = schedule.strip().partition("/")[0].lower().split("+")
    unknown = [word for word in words if word not in EVENTS]
    if unknown and len(words) > 1:
        raise sagalab.BadSchedule(f"no event is called {unknown[0]!r}")
    return sagalab.read_schedule(schedule, SCENARIOS if unknown else [history(words)])


def _play(events: tuple[str, ...], shop: Shop) -> None:
    Player(shop).play([EVENTS[word].happen for word in events])


def _possible(events: tuple[str, ...], shop: Shop) -> bool:
    return {EVENTS[word].route for word in events} <= {None, *shop.app.blueprints}


def _keeps_the_time(option: Option) -> bool:
    return option.step.fault not in JUMPS
