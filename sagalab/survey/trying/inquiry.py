"""Choosing the few tests that show all that each task does, and trying those."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any

from sagalab.runtime.watch import current_watch
from sagalab.survey.answers import Answer, Results
from sagalab.survey.replay import Replay
from sagalab.survey.trying import findings, rerun, settings
from sagalab.survey.trying.case import ASKED, Case, Spent
from sagalab.survey.trying.trial import NOT_REACHED, Schedule, Trial
from sagalab.survey.watching import source, tasks
from sagalab.survey.watching.listening import Listeners
from sagalab.survey.watching.run import Run, Sending, Visit

MOST_SETBACKS = 3  # for one task: tests that turn out to show nothing
TESTS_FOR_A_HOOK = 2
STOPPED = "the survey was stopped before it had tried this task"
MOST_GUESSES = 8  # for one task: tests that are tried in the hope that they run another line


class Inquiry:
    def __init__(self, listeners: Listeners, progress: Callable[[str], None]) -> None:
        self.listeners, self.progress, self.doing = listeners, progress, "a replay"
        self.items: dict[str, Any] = {}
        self.sizes: dict[str, int] = {}  # how many tasks each test runs
        self.spent: dict[str, Spent] = defaultdict(Spent)
        self.visits: dict[str, list[Visit]] = defaultdict(list)
        self.sendings: dict[str, list[Sending]] = defaultdict(list)
        self.held_back: dict[Hashable, list[str]] = defaultdict(list)
        self.retried: set[str] = set()
        self.results = Results()
        self.describe = partial(findings.of_trial, self._file_of)

    def keep(self, item: Any, run: Run) -> None:
        """A test has passed."""
        self.items[run.test], self.sizes[run.test] = item, len(run.visits)
        for visit in run.visits:
            self.visits[visit.task].append(visit)
            if visit.retried:
                self.retried.add(visit.task)
        for sending in dict.fromkeys(run.sendings):
            self.sendings[sending.task].append(sending)
        for each in () if run.forced else run.held_back:
            self.held_back[each].append(run.test)
        reached = [each.task for each in run.visits] + [each.task for each in run.sendings]
        self.results.tests |= {(task, run.test) for task in reached}

    def try_what_has_passed(self) -> None:
        self._follow_what_was_held_back()
        for number, name in enumerate(names := sorted(self.visits), 1):
            self.doing = f"task {number} of {len(names)}, {name}"
            self._ask(name)
            del self.visits[name]
        self.held_back.clear()

    def ask_all(self) -> Results:
        self.try_what_has_passed()
        return self.so_far()

    def so_far(self) -> Results:
        """What is known by now. After Ctrl-C, some tasks are still waiting for their trials."""
        for name in self.visits:
            unsettled = frozenset([STOPPED])
            self.results.answers += [Answer(name, q, "unknown", STOPPED, unsettled) for q in ASKED]
        for sendings in self.sendings.values():
            self.results.answers += map(self._early, sendings)
        return self._with_facts(tasks.all_of_the_project())

    def ask_one(self, replay: Replay) -> Results:
        """Only the replay's own test has run."""
        for test in list(self.items) if replay.forced else ():
            self._force(test)
        if replay.question == "early":
            self.results.answers += map(self._early, self.sendings[replay.task])
        for visit in self.visits[replay.task]:
            if (visit.number, visit.forced) == (replay.number, replay.forced):
                case, schedule = self._case(visit), Schedule(*replay[1:3])
                is_repeat = replay.question == "repeat"
                trial = case.sound if is_repeat else self._play(visit, schedule)
                self.results.answers += case.judge(trial)
        known = tasks.registered()
        return self._with_facts({name: known[name] for name in known.keys() & {replay.task}})

    def _follow_what_was_held_back(self) -> None:
        """A hook that a test never fires, or a message that it never runs, may lead to a task."""
        chosen: set[str] = set()
        for tests in sorted(self.held_back.values(), key=len):  # one test may serve many hooks
            wanted = max(0, TESTS_FOR_A_HOOK - len(chosen.intersection(tests)))
            chosen.update([each for each in tests if each not in chosen][:wanted])
        for number, test in enumerate((each for each in list(self.items) if each in chosen), 1):
            self.doing = f"on_commit hooks and messages, test {number} of {len(chosen)}"
            self._force(test)

    def _force(self, test: str) -> None:
        run = Run(test, forced=True)
        self._rerun(run)
        self.keep(self.items[test], run)

    def _ask(self, name: str) -> None:
        visits, results = self.visits[name], self.results
        lines = results.lines_run.setdefault(name, set())
        waiting = [each for each in visits if not each.failed]
        if not waiting:
            reason = f"its tests only make it fail ({visits[0].failed})"
            results.answers += [Answer(name, each, "unknown", reason) for each in ASKED]
        for visit in visits:
            if visit.failed:
                lines.update(each for each in visit.reach if isinstance(each, int))
        covered: set[Hashable] | None = None
        setbacks, spare = 0, list(waiting)
        while waiting and setbacks < MOST_SETBACKS:
            waiting.remove(visit := min(waiting, key=partial(self._cost, covered or set())))
            case = self._case(visit)
            results.answers += case.answers()
            setbacks += bool(case.obstacle)
            if not case.obstacle:
                covered = (covered or set()) | case.reach
                waiting = [each for each in waiting if not each.reach <= covered]
                lines |= case.lines_run
            spare.remove(visit)
        for visit in waiting:
            reason = "some of its tests could not be run again"
            results.answers += [Answer(name, q, "unknown", reason, visit.reach) for q in ASKED]
        self._try_for_other_lines(name, spare)

    def _try_for_other_lines(self, name: str, spare: list[Visit]) -> None:
        """Under a coverage tool, the suite's own run has not shown which test runs which line."""
        body, lines = tasks.body(tasks.met[name]), self.results.lines_run[name]
        for visit in [each for each in spare if not each.traced][:MOST_GUESSES]:
            if body and source.working_lines(body) - lines:
                case = self._case(visit)
                if not case.obstacle and case.lines_run - lines:
                    self.results.answers += case.answers()
                    lines |= case.lines_run

    def _cost(self, covered: set[Hashable], visit: Visit) -> tuple[object, ...]:
        """First the tests that really commit, since only they can answer `overlap`.

        A test's speed does not count, or a baseline would hold on one machine and not on another.
        """
        new = len(visit.reach - covered)
        is_idle = not any(isinstance(each, str) for each in visit.reach)
        drawbacks = is_idle, bool(visit.blind), visit.retried, bool(visit.borrowed)
        return *drawbacks, -new, self.sizes[visit.test]

    def _case(self, visit: Visit) -> Case:
        case = Case(visit, self._play, self.describe, self.spent[visit.task])
        if case.sound.once and not case.sound.once.is_empty():
            self.results.at_work.add(visit.task)
        return case

    def _play(self, visit: Visit, schedule: Schedule) -> Trial:
        run = Run(visit.test, visit.forced, (visit.task, visit.number))
        run.trial = trial = Trial(schedule, self.listeners, run.watch)
        error = self._rerun(run)
        if trial.problem == NOT_REACHED and error:
            trial.problem = f"its test fails when it is run again: {error}"
        return trial

    def _rerun(self, run: Run) -> str:
        self.results.reruns += 1
        self.progress(f"{self.doing} (rerun {self.results.reruns})")
        current_watch.append(run.watch)
        try:
            return rerun.rerun(self.items[run.test], run)
        finally:
            current_watch.pop()

    def _early(self, sending: Sending) -> Answer:
        self.results.sent.add(sending.task)
        if not sending.uncommitted:
            return Answer(sending.task, "early", "safe", "its senders had nothing uncommitted")
        if sending.only_in_tests:
            reason = f"{sending.place} has a branch for tests, which does not wait for the commit"
            return Answer(sending.task, "early", "unknown", reason, frozenset([reason]))
        finding = findings.of_sending(self._file_of, sending)
        return Answer(sending.task, "early", "unsafe", finding.difference, finding=finding)

    def _with_facts(self, known: dict[str, Any]) -> Results:
        for name, task in known.items():
            countdown = max((each.countdown for each in self.sendings.get(name, ())), default=0)
            self.results.tasks[name] = settings.facts_of(task, countdown, name in self.retried)
        return self.results

    def _file_of(self, test: str) -> str:
        item = self.items[test]
        with suppress(ValueError):  # on another drive
            return os.path.relpath(str(item.path), item.config.invocation_params.dir)
        return str(item.path)
