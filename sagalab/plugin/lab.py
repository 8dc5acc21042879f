"""What the fixture `sagalab` gives a test."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pytest
from celery import Celery

from sagalab.plugin import names
from sagalab.plugin.inquiry import Inquiry
from sagalab.plugin.plan import DAY_S, Plan
from sagalab.plugin.report import Report
from sagalab.services.remote import remote


class Lab:
    def __init__(
        self,
        test: str,
        progress: Callable[[str], object] = lambda text: None,
        replay: str | None = None,
        svg: Path | None = None,
        budget: float | None = None,
    ) -> None:
        self._test, self._progress, self._svg, self._budget = test, progress, svg, budget
        self._replay = replay and names.tidy(replay)
        self._searches = 0
        self.worth_telling: list[str] = []  # though the test passes
        self.replayed = False

    def explore(
        self,
        celery: Celery,
        when: Iterable[Callable[[], object]] | Callable[[], object],
        then: Callable[..., object],
        given: Callable[[], object] | None = None,
        faults: int = 1,
        *,
        horizon: Any = DAY_S,
        without: Collection[str] = (),
        only: Collection[str] | None = None,
        accept: Collection[str] = (),
        budget: Any = None,
        periodic: Mapping[Callable[[], object], Any] | None = None,
    ) -> Report:
        """Run `given`, `when` and `then` under every schedule of up to `faults` faults.

        `without` and `only` choose kinds of fault. `accept` names schedules that may stay broken,
        and gaps that may stay open. `periodic` has each function that cron starts, and how often.
        `horizon` is by the app's clock and `budget` by the real one: seconds, or a `timedelta`.
        """
        __tracebackhide__ = True
        self._searches += 1
        budget = self._budget if budget is None else budget
        arguments = celery, when, then, given, faults, horizon, without, accept, budget
        plan = Plan.checked(*arguments, only=only, periodic=periodic)
        inquiry = Inquiry(plan, names.of_search(self._test, self._searches), self._svg)
        if self._replay and not names.is_of_test(self._replay, self._test):
            pytest.skip("--sagalab-replay names a schedule of another test")
        if self._replay and not names.is_of_search(self._replay, inquiry.name):
            return Report()
        self.replayed = bool(self._replay)
        report = inquiry.replay(self._replay) if self._replay else inquiry.search(self._progress)
        if report.needs_telling:
            self.worth_telling.append(str(report))
        return report

    remote = staticmethod(remote)
