"""The questions `repeat`, `interrupt` and `overlap`, put to one delivery in one test."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property

from sagalab.survey.answers import Answer, Finding, Verdict
from sagalab.survey.trying import differences
from sagalab.survey.trying.differences import Difference
from sagalab.survey.trying.noise import Noise
from sagalab.survey.trying.trial import Schedule, Trial
from sagalab.survey.watching.copy import Copy
from sagalab.survey.watching.run import Visit

ASKED = ("repeat", "interrupt", "overlap")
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


class Case:
    def __init__(self, visit: Visit, play: Play, describe: Describe) -> None:
        self.visit, self.play, self.describe = visit, play, describe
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
        again, noise = self.play(self.visit, Schedule("repeat")), Noise()
        if again.problem or not (again.once and self.sound.once) or again.copies[0].failed:
            return again.problem or "its test does not do the same when it is run again"
        noise.learn(self.sound.once, again.once)
        return noise

    def answers(self) -> Iterator[Answer]:
        if self.obstacle:
            yield from (self._answer(each, "unknown", self.obstacle) for each in ASKED)
            return
        first = self.sound.copies[0]
        self.reach |= first.reach
        repeat = list(self.judge(self.sound))
        yield from repeat
        # A crash or a stall just before the acknowledgement is a repeat, so its answer holds too.
        is_settled = any(each.verdict == "unsafe" and not each.resent for each in repeat)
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
            self.trials.append(trial := self.play(self.visit, Schedule(question, point)))
            answers = list(self.judge(trial))
            yield from answers
            if trial.problem or any(a.verdict == "unsafe" and not a.resent for a in answers):
                return

    def judge(self, trial: Trial) -> Iterator[Answer]:
        question, once = trial.schedule.question, self.sound.once
        if trial.problem or not (once and trial.end):
            yield self._doubt(question, trial.problem)
            return
        found = differences.between(once, trial.end, Noise(), trial is self.sound)
        if found and isinstance(self.noise, str):
            yield self._doubt(question, self.noise)
            return
        if found and isinstance(self.noise, Noise):
            found = differences.between(once, trial.end, self.noise, trial is self.sound)
        found = [each._replace(unclear=each.unclear or _excuse(trial, each)) for each in found]
        clear = [each for each in found if not (each.unclear or each.resent)]
        for group in [clear] if clear else ([each] for each in found if not each.unclear):
            finding = self.describe(self.visit, trial, group)
            answer = self._answer(question, "unsafe", finding.difference)
            yield answer._replace(finding=finding, resent=group[0].resent)
        doubts = [f"{each.text}, but {each.unclear}" for each in found if each.unclear]
        if doubt := next(iter([*doubts, *trial.scene.doubts]), ""):
            yield self._doubt(question, doubt)
        elif not clear:
            yield self._answer(question, "safe", SAFE[question])

    def _answer(self, question: str, verdict: Verdict, reason: str) -> Answer:
        return Answer(self.visit.task, question, verdict, reason, self.reach)

    def _doubt(self, question: str, reason: str) -> Answer:
        """No other test can settle it."""
        return self._answer(question, "unknown", reason)._replace(covers=frozenset([reason]))


def _effects(reach: frozenset[Hashable]) -> bool:
    return any(isinstance(each, str) and not each.startswith("a hook") for each in reach)


def _excuse(trial: Trial, difference: Difference) -> str:
    """Why the difference may come from the test, and not from the task."""
    second = trial.copies[-1]
    if second.retried and second.failed and difference.lost:
        return "the second copy asked to be tried later, and the test's clock cannot wait"
    if difference.lost and (ran_out := [d for d in trial.scene.doubts if "has no answer" in d]):
        return ran_out[0]
    return next((each.blind for each in trial.copies if each.blind), "")


def _crash_points(copy: Copy) -> list[int]:
    """Between each two effects. A loop's later rounds add nothing, and nor does the end."""
    pairs = list(zip(copy.effects, copy.effects[1:], strict=False))
    return [pairs.index(pair) + 1 for pair in dict.fromkeys(pairs)]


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
