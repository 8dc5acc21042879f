"""One call of `explore`: the search or the replay, and then the report or the failure."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, cast

from sagalab.faults import Blocked
from sagalab.plugin import arrivals, failure, gaps, honesty, names
from sagalab.plugin.gaps import Gap
from sagalab.plugin.plan import RACES, Plan
from sagalab.plugin.real_app import RealDatabaseApp
from sagalab.plugin.report import Report
from sagalab.plugin.trial import Trial
from sagalab.runtime.execution import Unrepeatable
from sagalab.runtime.watch import LabError, current_watch
from sagalab.runtime.watchdog import OutOfTime, deadline
from sagalab.search import schedules
from sagalab.search.explorer import Search, explore, quietly
from sagalab.search.schedules import BadSchedule, Run
from sagalab.story.history import duration

DRAWN_OUT = ("outage", "stall", "delay", "outrun")  # a plainer fault often does the same damage


class Inquiry:
    def __init__(self, plan: Plan, name: str, svg: Path | None) -> None:
        self.plan, self.name, self.svg = plan, name, svg
        self.scenarios = arrivals.scenarios(plan, name)
        self.report = Report(without=sorted(plan.without), only=plan.only)
        self.tried: set[str] = set()
        self.broken: dict[str, tuple[int, ...]] = {}  # each with how long its story is
        self.unused = set(plan.accept)
        self.usual: list[str] = []  # the effects of the run with no fault
        self.depth, self.counts = 1, [0, 0]  # the most faults now; first faults done, and known
        self.dropped = 0  # schedules with no verdict
        self.gaps: list[Gap] = []
        self.open_gaps: list[Gap] = []  # those that `accept` does not name

    def search(self, progress: Callable[[str], object]) -> Report:
        """With one fault, then two and so on, so that a simple failure is found soon."""
        __tracebackhide__ = True
        with self._running() as trial, quietly():
            try:
                with deadline.within(self.plan.budget_s):
                    self._examine(trial)
                    for faults in range(1, self.plan.faults + 1):
                        if not (self.broken or self.report.stopped):
                            self._search(trial, faults, progress)
            except OutOfTime:
                self._run_out_of_time(trial)
            self._sum_up(trial)
            if self.broken:
                self._fail(self._play(trial, min(self.broken, key=self.broken.__getitem__)))
        if self.open_gaps:
            raise gaps.Incomplete(gaps.message(self.open_gaps, str(self.report).partition("\n")[0]))
        return self.report

    def replay(self, name: str) -> Report:
        __tracebackhide__ = True
        with self._running() as trial:
            run = self._play(trial, name)
            self._observe(run)
            self.report.stopped = "Only one schedule was replayed."
            self._sum_up(trial)
            if self.broken:
                self._fail(run)
            self.report.stopped += f"\n\n{failure.story(run, name, self.svg)}"
        return self.report

    @contextmanager
    def _running(self) -> Iterator[Trial]:
        __tracebackhide__ = True
        if current_watch:
            raise LabError("One search is running already.")
        with ExitStack() as stack:
            app = RealDatabaseApp(self.plan, stack)
            try:
                trial = stack.enter_context(Trial(app))
                stack.callback(trial.scheduler.strands.abandon)
                yield trial
            except LabError as error:
                raise error.with_traceback(None) from error.__cause__  # its text names the place
            except Unrepeatable as error:
                raise app.watch.error or LabError(f"{error} {honesty.ADVICE}") from None
            except (BadSchedule, Blocked) as error:
                raise app.watch.error or LabError(str(error)) from None

    def _play(self, trial: Trial, name: str) -> Run[Trial]:
        __tracebackhide__ = True
        scenario, schedule = schedules.read_schedule(name, self.scenarios)
        trial.watch.tells_reads = any(step.fault in RACES for step in schedule)
        run = schedules.replay(trial, scenario, schedule, Trial.judge)
        if trial.watch.error:
            raise trial.watch.error
        return run

    def _examine(self, trial: Trial) -> None:
        __tracebackhide__ = True
        run = honesty.examine(partial(self._play, trial, self.name))
        self.usual, trial.watch.examined = trial.watch.effects, True
        self._observe(run)
        self.report.notes += [
            f"with no fault at all, {each.summary} was raised at {each.where}"
            for each in run.errors
        ]
        self._look_beyond_the_horizon(trial)

    def _look_beyond_the_horizon(self, trial: Trial) -> None:
        """A task that has run once and sent itself again is only a note, since that never ends."""
        ran, scheduler = {each.name for each in trial.endings.this_run}, trial.scheduler
        for name, due in {each.content.name: each.due for each in scheduler.queue}.items():
            late = f"{name} is due after {duration(due)}, which is beyond the horizon"
            if name in ran:
                self.report.notes.append(late)
            else:
                self.gaps.append(Gap(f"horizon:{name}", f"{late}, so it never ran."))
        for job in scheduler.jobs:
            if job.ticks.time_of(1) > self.plan.horizon_s:
                self.report.notes.append(f"{job.work.name} has its first tick beyond the horizon")

    def _run_out_of_time(self, trial: Trial) -> None:
        __tracebackhide__ = True
        if trial.watch.error:
            raise trial.watch.error
        ran_out, faults = f"The budget of {self.plan.budget_s:g} s ran out", self.depth
        if not self.tried:
            raise gaps.Incomplete(f"{ran_out} before the run with no fault was complete.")
        self.report.stopped = (
            f"{ran_out}. Every schedule of up to {faults - 1} fault{'s' * (faults != 2)} was "
            f"tried. With {faults}, {self.counts[0]:,} of {self.counts[1]:,} first faults were "
            "searched to the end."
        )
        self.gaps.append(Gap("budget", self.report.stopped))

    def _search(self, trial: Trial, faults: int, progress: Callable[[str], object]) -> None:
        counts, self.depth = self.counts, faults
        counts[:] = 0, 0
        most = f"up to {faults} fault{'s' * (faults > 1)}"

        def count(done: int, more: int) -> None:
            counts[:] = counts[0] + done, counts[1] + more

        def observe(run: Run[Trial]) -> None:
            self._observe(run)
            progress(
                f"{len(self.tried):,} schedules, {len(self.broken):,} broken; with {most}, "
                f"{counts[0]:,} of {counts[1]:,} first faults are done"
            )

        search = Search(
            cast(Any, lambda: nullcontext(trial)),
            Trial.judge,
            faults,
            stop_at_first=faults > 1,
            without=self.plan.without,
            observe=observe,
        )
        found = explore(search, self.scenarios, count)
        if self.broken and (found.halted or faults > 1 or faults < self.plan.faults):
            self.report.stopped = f"The search stopped at this failure, among those of {most}."

    def _observe(self, run: Run[Trial]) -> None:
        watch, name = run.simulation.watch, schedules.write_schedule(run.scenario, run.schedule)
        if watch.error:
            raise watch.error
        self.dropped += watch.void and name not in self.tried
        self.tried.add(name)
        hit = [(each.step, each.who) for each in run.taken]
        run.simulation.endings.count([(f, {who, at.rsplit(".", 2)[0]}) for (f, at), who in hit])
        # If the run with no fault could be accepted, the search would end there, and pass.
        acceptable = run.damage and name != self.name
        patterns = names.accepted_by(name, self.plan.accept) if acceptable else []
        if patterns and name not in self.report.accepted:
            self.report.accepted.append(name)
            self.unused -= set(patterns)
        if patterns or watch.void:
            run.damage, run.options, run.endless = [], [], False
        if run.damage:
            unusual = run.scenario is not self.scenarios[0]
            faults = max(len(run.schedule), unusual)
            drawn_out = any(step.fault in DRAWN_OUT for step in run.schedule)
            # Of two that are as short, the search meets the one with the earlier fault last.
            self.broken[name] = faults, unusual, len(watch.effects), drawn_out, -len(self.tried)

    def _sum_up(self, trial: Trial) -> None:
        report, watch = self.report, trial.watch
        report.schedules, report.broken = len(self.tried), len(self.broken)
        report.unseen = _with_places(watch.unseen)
        report.notes += _with_places(watch.notes)
        if self.dropped:
            report.notes.append(f"{self.dropped:,} of these schedules had no verdict")
        for what, told in zip(watch.unseen, report.unseen, strict=True):
            self.gaps.append(Gap(f"unseen:{watch.names[what]}", f"The lab cannot see {told}."))
        if self.plan.only and self.plan.faults and not any("@" in each for each in self.tried):
            self.gaps.append(Gap("only", "No fault of the kinds in only= had a place to happen."))
        has_a_gap = bool(self.gaps)
        for gap in [*self.gaps, *trial.endings.gaps()]:
            if patterns := set(filter(gap.fits, self.plan.accept)):
                self.unused -= patterns
                report.gaps = list(dict.fromkeys([*report.gaps, gap.name]))
            else:
                self.open_gaps.append(gap)
        if not report.stopped:
            unused = sorted(self.unused - {"budget"})
            report.notes += [f"no broken schedule or gap fits accept={each!r}" for each in unused]
        only_the_first = self.plan.faults and self.name in self.broken
        report.complete = not (report.stopped or has_a_gap or self.open_gaps or only_the_first)

    def _fail(self, run: Run[Trial]) -> NoReturn:
        __tracebackhide__ = True
        name = schedules.write_schedule(run.scenario, run.schedule)
        if not run.damage:
            raise LabError(f"{name} was broken once, and sound when repeated. {honesty.ADVICE}")
        others = [each for each in sorted(self.broken, key=self.broken.__getitem__) if each != name]
        text = failure.message(run, name, self.usual, self.report, others, self.svg)
        cause = run.simulation.failure
        if isinstance(cause, Exception) and not isinstance(cause, AssertionError):
            cause.add_note(text)
            raise cause
        raise AssertionError(text)


def _with_places(things: dict[str, str]) -> list[str]:
    return [f"{what} (at {place})" if place else what for what, place in things.items()]
