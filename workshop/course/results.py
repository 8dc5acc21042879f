"""What became of a lesson's tests, and of its search."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sagalab import Raised

ANSWERS = ("Refused", "Undone", "StaleCount")  # the exceptions by which a step says no


def traceback_of(errors: Iterable["Raised"]) -> str:
    """Of the first unexpected exception, which a retry or an errback would otherwise hide."""
    unexpected = (each for each in errors if each.summary.partition(":")[0] not in ANSWERS)
    return next((each.traceback for each in unexpected), "")


@dataclass(frozen=True)
class Blame:
    """An error, and the line of an editable file that it came from."""

    file: str
    line: int
    error: str


@dataclass(frozen=True)
class Result:
    name: str
    file: str
    outcome: str  # passed, failed or skipped
    red_before: str | None = None
    message: str = ""
    error_type: str = ""
    phase: str = "call"
    story: str = ""
    svg: str = ""
    traceback: str = ""  # of an exception that the lab did not cause
    blame: Blame | None = None

    @property
    def function(self) -> str:
        return self.name.partition("[")[0]


@dataclass(frozen=True)
class Breach:
    """A schedule in which the code does damage that the lesson's solution avoids."""

    schedule: str  # as `explore --replay` takes it
    title: str
    story: str
    verdict: str
    line: str = ""  # of the lesson's own files, where the fault struck
    traceback: str = ""  # of an exception that the lab did not cause


@dataclass(frozen=True)
class Run:
    tests: list[Result]
    broken: str  # why the tests did not all get to run, or empty
    blame: Blame | None
    output: str
    breach: Breach | None = None
    schedules: int = 0  # how many the search tried

    @property
    def passed(self) -> list[Result]:
        return [test for test in self.tests if test.outcome == "passed"]

    @property
    def failed(self) -> list[Result]:
        return [test for test in self.tests if test.outcome == "failed"]

    @property
    def skipped(self) -> list[Result]:
        return [test for test in self.tests if test.outcome == "skipped"]

    @property
    def green(self) -> bool:
        return not (self.broken or self.breach) and len(self.passed) == len(self.tests)
