"""Generated histories. The finished shop is the last yardstick, so it must survive them."""

from itertools import islice

import pytest

import sagalab
from workshop.lab import histories
from workshop.lab.histories.events import EVENTS
from workshop.lab.histories.generator import THEMES, generate
from workshop.lab.histories.setbacks import LEFT_WAITING, SALE_LOST, SETBACKS

EACH_THEME = pytest.mark.parametrize("theme", THEMES, ids=lambda theme: theme.__name__)


def kinds_of_damage(shop, name):
    scenario, schedule = histories.read(name)
    run = sagalab.replay(shop, scenario, schedule, histories.audit_for(scenario))
    return {each.kind for each in run.damage}


@EACH_THEME
def test_a_seed_decides_the_histories_and_each_event_exists(theme):
    first, again, other = (list(islice(generate(theme, seed), 200)) for seed in (0, 0, 1))

    assert first == again != other
    assert {event for history in first for event in history} <= EVENTS.keys()


@pytest.mark.slow
@EACH_THEME
def test_the_finished_shop_suffers_nothing_worse_than_a_setback(shop, theme):
    names = ["+".join(events) for events in islice(generate(theme), 10)]

    harm = {name: kinds_of_damage(shop, name) - SETBACKS for name in names}

    assert {name: kinds for name, kinds in harm.items() if kinds} == {}


@pytest.mark.parametrize(
    ("name", "setbacks"),
    [
        ("down:provider+buy:ann:a:mug:good+90-seconds", set()),
        ("down:provider+buy:ann:a:mug:good+20-minutes", {SALE_LOST}),
        ("always-fail:confirm+buy:ann:a:mug:good", {LEFT_WAITING}),
        ("cancel+refund:5+approve+refund-sent-back", set()),  # they have no order to act on
    ],
)
def test_a_setback_is_reported_by_its_name(shop, name, setbacks):
    assert kinds_of_damage(shop, name) == setbacks


def test_a_misspelt_event_is_named():
    with pytest.raises(sagalab.BadSchedule, match="no event is called 'wiat'"):
        histories.read("buy:ann:a:mug:good+wiat")
