"""The explorer as a test's judge."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, cast

from sagalab import Audit, S, Scenario, Search, explore, read_schedule, replay


def assert_no_single_fault_breaks(
    simulation: S, scenarios: Sequence[Scenario[S]], audit: Audit[S]
) -> None:
    """The first schedule that breaks is run again, so that `simulation.history` tells it."""
    __tracebackhide__ = True
    running = cast(Any, lambda: nullcontext(simulation))  # only one can run at a time
    report = explore(Search(running, audit, faults=1, stop_at_first=True), scenarios)
    simulation.scheduler.memory = None
    for example in report.examples.values():
        run = replay(simulation, *read_schedule(example, scenarios), audit)
        cause = f"When {run.taken[0].label}" if run.taken else "With no fault at all"
        raise AssertionError(f"{cause}: {'; '.join(each.text for each in run.damage)}.")
    if not (report.complete and report.schedules > len(scenarios)):
        raise AssertionError("The explorer could not try every fault.")
