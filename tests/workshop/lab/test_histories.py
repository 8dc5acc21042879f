"""Generated histories. The finished shop is the last yardstick, so it must survive them."""

from itertools import islice

import pytest

import sagalab
from workshop.lab import histories
from workshop.lab.histories.events import EVENTS
from workshop.lab.histories.generator import THEMES, generate
from workshop.lab.histories.player import PARTS
from workshop.lab.histories.setbacks import LEFT_WAITING, SALE_LOST, SETBACKS
from workshop.lab.scenarios import SCENARIOS

EACH_THEME = pytest.mark.parametrize("theme", THEMES, ids=lambda theme: theme.__name__)
PLAYED = [each for theme, times in THEMES.items() for each in islice(generate(theme), times)]
REFUND_ENDS = ("refund-sent-back", "refund-ends:failed", "refund-ends:canceled")


def comes_in_order(events, history):
    rest = iter(history)
    return all(event in rest for event in events.split())


def kinds_of_damage(shop, name):
    scenario, schedule = histories.read(name)
    run = sagalab.replay(shop, scenario, schedule, histories.audit_for(scenario))
    return {each.kind for each in run.damage}


@EACH_THEME
def test_a_seed_decides_the_histories_and_each_event_exists(theme):
    first, again = (list(generate(theme)) for _ in range(2))

    assert first == again
    assert {event for history in first for event in history} <= EVENTS.keys()


@pytest.mark.parametrize(
    "events",
    [
        *(f"down:{part} 2-days" for part in PARTS),
        "buy:ann:a:mug:good 16-days buy:bob:a:mug:good buy:ann:b:mug:good 16-days ask-again",
        "2-days redeliver",
        "many-more-tries wipe",
        "broker-is-full many-more-tries",
        "late-row",
        "lose:confirm beat-away:20 redeliver",
        "down:payments-workers beat-away:11",
        "down:mail redeliver wipe",
        "approve-unheard staff-capture",
        "buy:ann:a:mug:good slow-delivery",
        "just-before-midnight land-last:pay-back",
        "freeze:take",
        "freeze-after:card",
        "fail:confirm 90-seconds jobs-first",
        "slow-delivery",
        "staff-capture-part",
        "last-minute says-approved 1-second approve",
        "overtake:save",
        "always-fail:put-back",
        "always-fail:confirm buy:ann:a:mug:no-refund",
        "always-crash:charge",
        "buy:bob:a:mug:processing",
        *(f"last-minute down:{part} approve" for part in ("orders-db", "broker", "provider")),
        "refund:25 refund:25 refund:25",
        "staff-refund refund:5 2-days",
        "refund:5 staff-refund 2-days",
        *(f"refund:5 {end} 2-days" for end in REFUND_ENDS),
        *(f"dispute:{state}" for state in ("inquiry", "open", "won", "lost")),
    ],
)
def test_each_check_plays_this_kind_of_history(events):
    assert any(comes_in_order(events, history) for history in PLAYED)


@pytest.mark.parametrize("state", ["pending", "requires-action"])
def test_each_check_plays_a_refund_that_still_waits_when_its_key_has_gone(state):
    waiting = [each for each in PLAYED if not set(REFUND_ENDS) & set(each)]

    assert any(comes_in_order(f"refunds-stay:{state} refund:5 2-days", each) for each in waiting)


def test_no_listed_scenario_is_taken_for_a_history():
    assert [each.name for each in SCENARIOS if histories.is_a_history(each.name)] == []


@pytest.mark.slow
@EACH_THEME
def test_the_finished_shop_suffers_nothing_worse_than_a_setback(shop, theme):
    names = ["+".join(events) for events in islice(generate(theme), THEMES[theme] + 3)]

    harm = {name: kinds_of_damage(shop, name) - SETBACKS for name in names}
    shop.reset()  # unlike a test's own fault, a history's may find nothing to hit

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
