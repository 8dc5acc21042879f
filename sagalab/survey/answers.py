"""What the trials have shown. It is plain data, since it has to pass through pytest-xdist."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Verdict = Literal["safe", "unsafe", "unknown"]
QUESTIONS = ("repeat", "interrupt", "overlap", "early")
MOST_TOLD = 3  # differences of one finding


@dataclass
class Finding:
    task: str
    question: str
    cause: str  # findings of one task with one cause are one finding
    differences: dict[str, str]  # "mails": "mails: 1, then 2"; a baseline keeps only the keys
    place: str
    test: str
    replay: str
    story: str
    diagram: str
    pattern: str
    elsewhere: dict[str, str] = field(default_factory=dict)  # differences in its other tests
    allowed_by: list[str] = field(default_factory=list)  # the task's settings that let it happen
    accepted: bool = False  # by the baseline

    @property
    def difference(self) -> str:
        texts = list(self.differences.values())
        more = [f"and {len(texts) - MOST_TOLD} more"] * (len(texts) > MOST_TOLD)
        return "; ".join(texts[:MOST_TOLD] + more)

    @property
    def subjects(self) -> list[str]:
        return [*self.differences, *self.elsewhere]

    @property
    def fails(self) -> bool:
        return bool(self.allowed_by) and not self.accepted


class Answer(NamedTuple):
    """To one question, from one test."""

    task: str
    question: str
    verdict: Verdict
    reason: str
    # What the test makes the task do. An `unknown` is settled if safe answers cover all of it.
    covers: frozenset[Hashable] = frozenset()
    finding: Finding | None = None
    resent: str = ""  # an `unsafe` that holds only if this task is not safe to repeat


class TaskFacts(NamedTuple):
    place: str
    working_lines: frozenset[int]
    allowed_by: dict[str, list[str]]  # for each question
    may_change: bool = False  # its code, or the code that it calls, stores or sends something


@dataclass
class Results:
    tasks: dict[str, TaskFacts] = field(default_factory=dict)
    answers: list[Answer] = field(default_factory=list)
    lines_run: dict[str, set[int]] = field(default_factory=dict)
    at_work: set[str] = field(default_factory=set)  # tasks that a trial has seen change something
    sent: set[str] = field(default_factory=set)
    tests: set[tuple[str, str]] = field(default_factory=set)  # a task, and a test that reaches it
    reruns: int = 0

    def add(self, other: "Results") -> None:
        for name, facts in other.tasks.items():
            known = self.tasks.setdefault(name, facts).allowed_by
            for question, reasons in facts.allowed_by.items():
                known[question] = list(dict.fromkeys(known[question] + reasons))
        for name, lines in other.lines_run.items():
            self.lines_run.setdefault(name, set()).update(lines)
        self.answers += other.answers
        self.at_work |= other.at_work
        self.sent |= other.sent
        self.tests |= other.tests
        self.reruns += other.reruns
