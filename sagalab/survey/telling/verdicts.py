"""One verdict for each task and question, and one finding for each cause."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from sagalab.survey.answers import QUESTIONS, Answer, Finding, Results, TaskFacts, Verdict

UNKNOWN_TASK = TaskFacts(
    "", frozenset(), {each: [] for each in QUESTIONS} | {"early": ["any setting"]}
)


class Judged(NamedTuple):
    verdict: Verdict
    reason: str


class Row(NamedTuple):
    name: str
    place: str
    answers: dict[str, Judged]
    findings: list[Finding]
    tests: list[str]  # that reach it

    @property
    def late_acks(self) -> str:
        """Can `acks_late` be turned on? It allows all three of these."""
        verdicts = {self.answers[each].verdict for each in ("repeat", "interrupt", "overlap")}
        return "no" if "unsafe" in verdicts else "yes" if verdicts == {"safe"} else "unknown"


class Verdicts:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.answers: dict[tuple[str, str], list[Answer]] = defaultdict(list)
        for answer in results.answers:
            self.answers[answer.task, answer.question].append(answer)

    def rows(self) -> list[Row]:
        asked = {answer.task for answer in self.results.answers}
        return [self._row(name) for name in sorted(asked | set(self.results.tasks))]

    def _row(self, name: str) -> Row:
        facts = self.results.tasks.get(name, UNKNOWN_TASK)
        judged = {question: self._judge(name, question, ()) for question in QUESTIONS}
        findings: dict[str, Finding] = {}
        for question in QUESTIONS:
            for answer in self._settled(name, question, ()):
                if answer.verdict == "unsafe" and (found := answer.finding):
                    allowed_by = facts.allowed_by[found.question]
                    first = findings.setdefault(found.cause, replace(found, allowed_by=allowed_by))
                    others = {k: v for k, v in found.differences.items() if k not in first.subjects}
                    first.elsewhere = first.elsewhere | others
        tests = sorted(test for task, test in self.results.tests if task == name)
        return Row(name, facts.place, judged, list(findings.values()), tests)

    def _judge(self, name: str, question: str, asking: tuple[str, ...]) -> Judged:
        answers = self._settled(name, question, asking)
        if unsafe := [each for each in answers if each.verdict == "unsafe"]:
            return Judged("unsafe", unsafe[0].reason)
        safe = [each for each in answers if each.verdict == "safe"]
        covered = frozenset().union(*(each.covers for each in safe))
        for each in answers:
            if each.verdict == "unknown" and not (safe and each.covers <= covered):
                return Judged("unknown", each.reason)
        if not safe:
            return Judged("unknown", self._why_not_tried(name, question))
        facts = self.results.tasks.get(name, UNKNOWN_TASK)
        unrun = facts.working_lines - self.results.lines_run.get(name, set())
        if unrun and question != "early":
            return Judged("unknown", f"no test runs {facts.place.rpartition(':')[0]}:{min(unrun)}")
        if facts.may_change and name not in self.results.at_work and question != "early":
            return Judged("unknown", "no test gives it anything to change")
        return Judged("safe", safe[-1].reason)

    def _settled(self, name: str, question: str, asking: tuple[str, ...]) -> list[Answer]:
        """Sending a task twice is as safe as repeating that task."""
        settled = []
        for each in self.answers[name, question]:
            if each.resent:
                is_circle = each.resent in (name, *asking)
                other = None if is_circle else self._judge(each.resent, "repeat", (name, *asking))
                if other and other.verdict == "safe":
                    continue
                if not other or other.verdict == "unknown":
                    reason = f"{each.reason}, and it is not known whether that task may run twice"
                    each = each._replace(
                        verdict="unknown", reason=reason, covers=frozenset([reason])
                    )
            settled.append(each)
        return settled

    def _why_not_tried(self, name: str, question: str) -> str:
        if question == "early" and self.answers[name, "repeat"]:
            return "no test makes the app send it"
        return "its tests send it, but never run it" if name in self.results.sent else NOT_REACHED


NOT_REACHED = "no test reaches it"
