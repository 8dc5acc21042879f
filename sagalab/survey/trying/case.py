"""The questions `repeat`, `interrupt` and `overlap`, put to one delivery in one test."""

import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from sagalab.survey.answers import Answer, Finding, Verdict
from sagalab.survey.trying import differences
from sagalab.survey.trying.differences import Difference
from sagalab.survey.trying.noise import Noise
from sagalab.survey.trying.trial import Schedule, Trial
from sagalab.survey.watching import files
from sagalab.survey.watching.copy import Copy
from sagalab.survey.watching.run import Visit

ASKED = ("repeat", "interrupt", "overlap")
# For one task and question. They are counts, and not times, so that each run finds the same.
MOST_POINTS = 30
ENOUGH_POINTS = 4  # once the answer cannot be `safe`
ROLLED_BACK = {
    "django": "its test runs in one transaction, which cannot show a race. Mark the test "
    "`@pytest.mark.django_db(transaction=True)`, or make its class a `TransactionTestCase`",
    "sqlalchemy": "its test runs in one transaction, which cannot show a race. Commit the test's "
    "rows, and bind the session to the engine: `Session(bind=engine)`",
}
SAFE = {
    "repeat": "a second delivery changed nothing",
    "interrupt": "it ended the same after a crash at each point",
    "overlap": "it ended the same with a second copy started at each point",
}

Play = Callable[[Visit, Schedule], Trial]
Describe = Callable[[Visit, Trial, list[Difference]], Finding]


@dataclass
class Spent:
    """What the cases of one task have tried. Each point costs a run of a whole test."""

    trials: Counter[str] = field(default_factory=Counter)  # by question
    not_safe: set[str] = field(default_factory=set)


class Case:
    def __init__(self, visit: Visit, play: Play, describe: Describe, spent: Spent) -> None:
        self.visit, self.play, self.describe, self.spent = visit, play, describe, spent
        self.started = time.perf_counter()
        self.sound = play(visit, Schedule("repeat"))
        self.trials = [self.sound]
        self.reach: frozenset[Hashable] = visit.reach

    @cached_property
    def obstacle(self) -> str:
        """Why this test can show nothing."""
        sound = self.sound
        if sound.problem or not sound.once:
            return sound.problem
        first = sound.copies[0]
        if first.failed:
            return f"it raised {first.failed} when its test was run again"
        if sound.once.is_empty() and (first.steps or _effects(self.visit.reach)):
            return "its test gives it nothing to change, or does not when it is run again"
        return ""

    @cached_property
    def noise(self) -> Noise | str:
        """It costs a run, so it is learned only when there is a difference to explain."""
        again, noise = self.play(self.visit, Schedule("repeat")), Noise(self._age())
        if again.problem or not (again.once and self.sound.once) or again.copies[0].failed:
            return again.problem or "its test does not do the same when it is run again"
        noise.learn(self.sound.once, again.once)
        return noise

    @property
    def lines_run(self) -> set[int]:
        reached = (each for trial in self.trials for copy in trial.copies for each in copy.reach)
        return {each for each in reached if isinstance(each, int)}

    def answers(self) -> Iterator[Answer]:
        if self.obstacle:
            yield from (self._answer(each, "unknown", self.obstacle) for each in ASKED)
            return
        first = self.sound.copies[0]
        self.reach |= first.covers
        repeat = list(self.judge(self.sound))
        yield from repeat
        # A crash or a stall just before the acknowledgement is a repeat, so its answer holds too.
        if any(map(self._rules_out_safe, repeat)):
            self.spent.not_safe |= {"interrupt"} if first.borrowed else {"interrupt", "overlap"}
        is_settled = _is_unsafe(repeat) or first.blind
        if first.blind:  # what a double stands for cannot be crashed or stalled
            repeat.append(self._answer("repeat", "unknown", first.blind))
            repeat = [each for each in repeat if each.verdict != "safe"]
        yield from (each._replace(question="interrupt") for each in repeat)
        if not is_settled:
            yield from self._each("interrupt", _crash_points(first))
        if borrowed := next((each.borrowed for each in self.sound.copies if each.borrowed), ""):
            yield self._answer("overlap", "unknown", ROLLED_BACK[borrowed])
            return
        yield from (each._replace(question="overlap") for each in repeat)
        if not is_settled:
            yield from self._each("overlap", _stall_points(first))

    def _each(self, question: str, points: list[int]) -> Iterator[Answer]:
        for point in points:
            most = ENOUGH_POINTS if question in self.spent.not_safe else MOST_POINTS
            if self.spent.trials[question] >= most:
                yield self._doubt(question, f"it has too many points to try more than {most}")
                return
            self.trials.append(trial := self.play(self.visit, Schedule(question, point)))
            self.spent.trials[question] += 1
            answers = list(self.judge(trial))
            yield from answers
            if any(map(self._rules_out_safe, answers)):
                self.spent.not_safe.add(question)
            if trial.problem or _is_unsafe(answers):
                return

    def judge(self, trial: Trial) -> Iterator[Answer]:
        question, once = trial.schedule.question, self.sound.once
        if trial.problem or not (once and trial.end):
            yield self._doubt(question, trial.problem)
            return
        found = differences.between(once, trial.end, Noise(self._age()), trial is self.sound)
        if found and isinstance(self.noise, str):
            yield self._doubt(question, self.noise)
            return
        if found and isinstance(self.noise, Noise):
            self.noise.age_s = self._age()
            found = differences.between(once, trial.end, self.noise, trial is self.sound)
        found = [each._replace(unclear=each.unclear or _excuse(trial, each)) for each in found]
        clear = [each for each in found if not (each.unclear or each.resent)]
        for group in [clear] if clear else ([each] for each in found if not each.unclear):
            finding = self.describe(self.visit, trial, group)
            answer = self._answer(question, "unsafe", finding.difference)
            yield answer._replace(finding=finding, resent=group[0].resent)
        doubts = [f"{each.text}, but {each.unclear}" for each in found if each.unclear]
        if doubts and trial.copies[0].blind:
            yield self._answer(question, "unknown", doubts[0])
        elif doubt := next(iter([*doubts, *trial.scene.doubts]), ""):
            yield self._doubt(question, doubt)
        elif not clear:
            yield self._answer(question, "safe", SAFE[question])

    def _rules_out_safe(self, answer: Answer) -> bool:
        return _is_unsafe([answer]) or answer.covers == {answer.reason}

    def _age(self) -> float:
        return time.perf_counter() - self.started

    def _answer(self, question: str, verdict: Verdict, reason: str) -> Answer:
        return Answer(self.visit.task, question, verdict, reason, self.reach)

    def _doubt(self, question: str, reason: str) -> Answer:
        """No other test can settle it."""
        return self._answer(question, "unknown", reason)._replace(covers=frozenset([reason]))


def _is_unsafe(answers: list[Answer]) -> bool:
    return any(each.verdict == "unsafe" and not each.resent for each in answers)


def _effects(reach: frozenset[Hashable]) -> bool:
    return any(isinstance(each, str) and not each.startswith("a hook") for each in reach)


def _excuse(trial: Trial, difference: Difference) -> str:
    """Why the difference may come from the test, and not from the task."""
    second = trial.copies[-1]
    if second.retried and second.failed and difference.lost:
        return "the second copy asked to be tried later, and the test's clock cannot wait"
    if difference.lost and (ran_out := [d for d in trial.scene.doubts if "has no answer" in d]):
        return ran_out[0]
    return trial.copies[0].hasty or next((each.blind for each in trial.copies if each.blind), "")


def _crash_points(copy: Copy) -> list[int]:
    """Between each two effects. A loop's later rounds add nothing, and nor does the end.

    The latest comes first, since it leaves the most to be done twice.
    """
    effects = [files.CHANGE if each.doing == files.CHANGE else each for each in copy.effects]
    pairs = list(pairwise(effects))
    points = [pairs.index(pair) + 1 for pair in dict.fromkeys(pairs)]
    return points[-1:] + points[:-1]


def _stall_points(copy: Copy) -> list[int]:
    """Before each call and message, and each write that begins a transaction or follows a read."""
    points: dict[object, int] = {}
    is_writing = False
    for number, step in enumerate(copy.steps):
        decides = step.kind == "write" and (step.follows_a_read or not is_writing)
        if decides or step.kind in ("call", "send"):
            points.setdefault(step, number)
        if step.kind in ("write", "commit"):
            is_writing = step.kind == "write" and not any(step is each for each in copy.effects)
    return list(points.values())
