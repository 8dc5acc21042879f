"""The explorer, on the finished app and through its command."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from sagalab.faults import Fault
from sagalab.search import schedules
from sagalab.search.explorer import Search, explore
from workshop.course.explore import explore as command
from workshop.course.explore import explore_shop
from workshop.course.stages import environment
from workshop.lab.scenarios import SCENARIOS, judge, open_shop

PAID = SCENARIOS[0]


@pytest.fixture
def careless_sweep(mutate):
    due = "Saga.due_at <= now()"
    mutate("tasks.sweep:_resend_stalled", due, f"{due}, Saga.state == State.STARTED")


def sagashop(folder, *arguments):
    main = "from workshop.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", main, *arguments],
        cwd=folder,
        env=environment(None),
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--compact"]], ids=["a worker for each service", "compact"])
def test_no_single_fault_damages_the_finished_app(tmp_path, flags):
    done = sagashop(tmp_path, "explore", *flags, "--json", "--jobs", "2")

    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert (done.returncode, report["examples"], report["complete"]) == (0, {}, True)
    assert report["schedules"] > 1000
    assert report["left_out"] == []


def test_every_scenario_can_be_sent_to_another_process():
    assert len(pickle.loads(pickle.dumps(SCENARIOS))) == len(SCENARIOS)


def test_a_compact_worker_runs_no_task_of_a_queue_whose_workers_are_down():
    with open_shop(compact=True) as shop:
        with shop.workers("payments").down():
            order = shop.buy()
            shop.run()
            assert (order.status, shop.stock("MUG").available) == ("pending", 9)
        shop.run()
        assert order.status == "confirmed"


def test_a_compact_worker_sends_no_message_between_two_steps():
    def can_lose_the_capture(*flag):
        replay = ["--replay", "paid/lose@capture_card.deliver.1", *flag]
        return CliRunner().invoke(command, replay).exit_code == 0

    assert (can_lose_the_capture(), can_lose_the_capture("--compact")) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("faults", [2, 3])
def test_no_sample_of_several_faults_damages_the_finished_app(faults):
    report = explore_shop(faults, sample=4, seed=faults)

    assert (report.examples, report.complete) == ({}, False)
    assert report.schedules > 6 * 12


@pytest.mark.parametrize(
    ("faults", "only"),
    [
        (1, ["lose", "duplicate", "delay"]),
        pytest.param(2, ["lose", "duplicate"], marks=pytest.mark.slow),
        pytest.param(1, None, marks=pytest.mark.slow),
    ],
)
@pytest.mark.usefixtures("careless_sweep")
def test_the_short_cuts_change_no_count(faults, only):
    quick, slow = (
        explore(Search(open_shop, judge, faults, only=only, shortcuts=shortcuts), [PAID])
        for shortcuts in (True, False)
    )

    assert (quick.schedules, quick.broken, quick.damage) == (
        slow.schedules,
        slow.broken,
        slow.damage,
    )
    assert quick.damage.keys() == {"stuck", "not mailed"}
    assert quick.complete == (only is None)


@pytest.mark.slow
def test_every_kind_of_fault_is_tried(shop, mutate):
    keyed = "partial(provider.capture, key=order.id)"
    mutate("steps.payments.card:capture", "attempt(provider.capture,", f"attempt({keyed},")

    runs = [schedules.replay(shop, each, (), judge) for each in SCENARIOS]

    tried = {option.step.fault for run in runs for option in run.options}
    # The shop's provider and mailer are called directly, its retries wait for less than the
    # visibility timeout, and the lab that runs in memory keeps no child between tasks.
    of_http = {Fault.TOO_MANY, Fault.SERVER_ERROR, Fault.TRY_LATER}
    impossible = {*of_http, Fault.REDELIVER, Fault.RECYCLE}
    stalls = {each.name for scenario in SCENARIOS for each in scenario.interruptions}
    assert tried == {*Fault, *stalls} - impossible
    for run in runs:
        assert len({option.step for option in run.options}) == len(run.options)


@pytest.mark.usefixtures("careless_sweep")
def test_a_broken_schedule_is_shrunk_to_the_fault_that_matters(shop):
    text = "paid/crash@hold_stock.commit.1/crash@complete.commit.1/lose@complete.deliver.2"
    scenario, schedule = schedules.read_schedule(text, SCENARIOS)
    assert schedules.replay(shop, scenario, schedule, judge).damage

    shortest = schedules.shrink(shop, scenario, schedule, judge)

    assert schedules.write_schedule(scenario, shortest) == "paid/lose@complete.deliver.1"


def test_the_two_faults_that_lesson_18_warns_of_refund_twice_and_raise_an_alert(shop):
    lesson = Path(__file__).parents[3] / "lessons" / "18_refunds" / "README.md"
    [text] = re.findall(r"--replay (\S+/forget-key@\S+)", lesson.read_text(encoding="utf-8"))

    run = schedules.replay(shop, *schedules.read_schedule(text, SCENARIOS), judge)

    assert {each.kind for each in run.damage} == {"refunded too much"}
    assert any("a refund paid twice" in alert for alert in shop.alerts)


def test_what_a_scenario_itself_draws_by_chance_is_the_same_in_every_run(shop):
    def refunds():
        schedules.replay(shop, *schedules.read_schedule("disputed", SCENARIOS), judge)
        return shop.rows("sandbox", "sandbox_refunds")

    assert refunds() == refunds() != []


def test_a_sample_is_the_same_for_the_same_seed():
    def labels(seed):
        told = []
        audit = lambda shop: told.append(tuple(shop.scheduler.attempts)) or ()  # noqa: E731
        explore(Search(open_shop, audit, faults=2, sample=2, seed=seed), [PAID])
        return told

    assert labels(1) == labels(1) != labels(2)


@pytest.mark.slow
def test_the_printed_command_replays_an_early_stages_damage_and_draws_it(tmp_path):
    found = sagashop(tmp_path, "explore", "--lesson", "1", "--stage", "before", "--jobs", "1")

    assert found.returncode == 1
    assert "(complete)" in found.stdout
    assert "cannot run it: customer-cancels" in found.stdout
    assert found.stdout.isascii()

    program, *arguments = found.stdout.splitlines()[-1].split()
    again = sagashop(tmp_path, *arguments)

    assert (program, again.returncode) == ("sagashop", 1)
    assert "The books do not balance" in again.stdout
    assert again.stdout in found.stdout
    assert "The books do not balance" in (tmp_path / "broken.svg").read_text()


def test_an_elective_that_is_not_the_shop_is_refused_and_not_called_sound(tmp_path):
    done = sagashop(tmp_path, "explore", "--lesson", "capstone")

    assert (done.returncode, "is not the shop" in done.stderr) == (2, True)


def test_a_replay_that_does_no_damage_says_so():
    result = CliRunner().invoke(command, ["--replay", " PAID/lose@approve.deliver.1 ", "--json"])

    assert result.exit_code == 0
    assert json.loads(result.stdout)["verdict"] == "The books balance."
    assert "** approve is lost **" in json.loads(result.stdout)["story"]


def test_a_customer_outlasts_an_outage_and_then_a_lost_reply():
    schedule = "two-buyers/outage@buy.begin.2/crash@buy.publish.2"

    done = CliRunner().invoke(command, ["--replay", schedule])

    assert (done.exit_code, "the first reply is sent again" in done.output) == (0, True)


def test_a_search_of_some_scenarios_is_not_called_complete():
    result = CliRunner().invoke(command, ["--faults", "0", "--scenario", "Paid", "--jobs", "1"])

    assert (result.exit_code, "0 broken (partial)" in result.stdout) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--replay", "payed"], "no scenario is called 'payed'"),
        (["--replay", "paid/crash"], "'crash' is not a fault"),
        (["--replay", "paid/crash@approve.commit.9"], "never gives the fault"),
        (["--replay", "paid/melt@approve.commit.1"], "never gives the fault"),
        (["--faults", "3"], "Add --sample"),
        (["--svg", __file__], "is there already"),
    ],
)
def test_a_wrong_call_is_refused_with_its_cause(arguments, cause):
    result = CliRunner().invoke(command, arguments)

    assert result.exit_code == 2
    assert cause in result.stderr
