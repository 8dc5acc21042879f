"""The pytest plugin: a lesson's tests run on that lesson's stage, and never on another.

One process serves one stage. So a run either names one lesson, and takes its stage, or it runs on
the finished app, where each lesson is a single test that starts a process of its own.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from workshop.course import stages
from workshop.course.catalogue import CourseError, Lesson, find, lessons
from workshop.course.runs import run_tests
from workshop.course.search_item import SearchItem
from workshop.needs import in_ci


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sagashop")
    group.addoption(
        "--stage",
        type=str.lower,
        choices=stages.STAGES,
        help="the lesson's starter, its solution (the default), or your copy in work/",
    )
    group.addoption("--lesson", metavar="N", help="run on this lesson's stage, whatever the paths")
    group.addoption("--slow", action="store_true", help="also run the tests marked slow")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A lesson's own conftest.py may import the app, so the stage must come first."""
    options = early_config.known_args_namespace
    _activate(options.file_or_dir or ["."], options.lesson, options.stage)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: too heavy for a laptop; runs in CI or with --slow")
    config.addinivalue_line("markers", "red_before(reason): fails before its lesson, saying this")
    _activate(config.args, config.option.lesson, config.option.stage)
    config.pluginmanager.import_plugin("workshop.lab.fixtures")


def pytest_report_header() -> list[str]:
    return [stage.describe()] if (stage := stages.active()) else []


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    inside = not stages.active() and _lesson_at(collection_path.parent)
    return True if inside and collection_path.name != "lesson.toml" else None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name != "lesson.toml" or not (lesson := _lesson_at(file_path)):
        return None
    stage = stages.active()
    if not stage or (stage.name == "mine" and lesson == stage.lesson and lesson.number):
        return LessonFile.from_parent(parent, path=file_path)
    return None


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    items.sort(key=lambda item: isinstance(item, SearchItem))
    if not (config.option.slow or in_ci()):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="slow: add --slow to run it"))


class LessonFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        if stages.active():
            yield SearchItem.from_parent(self, name="survives_what_the_solution_survives")
        else:
            name = f"{self.path.parent.name}_is_green_once_solved"
            item = SolvedLesson.from_parent(self, name=name)
            if find(self.path.parent.name).branches_from:  # an elective
                item.add_marker("slow")
            yield item


class SolvedLesson(pytest.Item):
    def runtest(self) -> None:
        stage = stages.Stage(find(self.path.parent.name), "after")
        run = run_tests(stage, slow=self.config.option.slow)
        if run.broken or run.failed:
            pytest.fail(run.output, pytrace=False)
        if run.skipped:
            pytest.skip(f"{len(run.skipped)} of {len(run.tests)}: {run.skipped[0].message}")

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name


def _activate(arguments: Sequence[str], lesson: str | None, stage: str | None) -> None:
    try:
        chosen = find(lesson) if lesson else _named_by(arguments)
        if chosen:
            given = stages.from_environment()
            work = given.work if given else stages.work_folder()
            stages.Stage(chosen, stage or "after", work).activate()
        elif stage:
            raise CourseError("--stage needs one lesson's folder, such as lessons/05_outbox.")
    except CourseError as error:
        raise pytest.UsageError(str(error)) from None


def _named_by(arguments: Sequence[str]) -> Lesson | None:
    named = {_lesson_at(Path(argument.partition("::")[0])) for argument in arguments}
    if len(named) > 1:
        raise CourseError(
            "These paths need different versions of the app, and one run has only one. "
            "Name one lesson at a time, or run `pytest lessons` for them all."
        )
    return next(iter(named), None)


def _lesson_at(path: Path) -> Lesson | None:
    path = path.resolve()
    return next((lesson for lesson in lessons() if path.is_relative_to(lesson.folder)), None)
