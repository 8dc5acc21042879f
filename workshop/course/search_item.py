"""A lesson's search as a pytest item, so that pytest and `lesson check` give one verdict."""

from collections.abc import Callable
from typing import Any

import pytest

from workshop.course import stages, verdict
from workshop.course.results import Breach


class Breached(AssertionError):
    def __init__(self, breach: Breach, told: str) -> None:
        super().__init__(told)
        self.breach = breach


class SearchItem(pytest.Item):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.progress: Callable[[], object] = lambda: None

    def runtest(self) -> None:
        stage = stages.active()
        assert stage, "only a run on a lesson's stage collects this item"
        if self.session.testsfailed:
            pytest.skip("the histories are played once the tests pass")
        from workshop.course.judging.search import first_breach  # only now: it imports the app

        if breach := first_breach(stage, self.progress):
            raise Breached(breach, verdict.story_of(stage.lesson, breach))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, Breached):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name
