"""A pytest plugin that writes down what `runs.py` reads: one JSON line for each event.

Each line is written at once, so the record survives a process that has to be ended.
"""

import gc
import json
import logging
import re
import traceback
from collections.abc import Generator
from dataclasses import asdict
from pathlib import Path
from types import TracebackType
from typing import Any

import pytest

from workshop.course import stages
from workshop.course.results import traceback_of
from workshop.course.search_item import Breached, SearchItem
from workshop.course.watchdog import Watchdog

# Errors that mean a slip in the code, where any other may be the very fault under test.
SLIPS = {
    *("NameError", "AttributeError", "TypeError", "ValueError", "ImportError", "LookupError"),
    *("ArithmeticError", "RecursionError", "InvalidRequestError", "ArgumentError"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--record", metavar="FILE", help="write the results to this file")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    gc.set_threshold(100_000)  # the run is mostly imports, which leave little garbage
    stage = stages.from_environment()
    assert stage, "the recorder is started by runs.run_tests"
    recorder = Recorder(Path(early_config.known_args_namespace.record), stage)
    early_config.pluginmanager.register(recorder)
    yield from recorder.loading()


class Recorder(logging.Handler):
    def __init__(self, record: Path, stage: stages.Stage) -> None:
        super().__init__()
        self.record = record
        editable = (stage.source(path) for path in stage.lesson.files)
        learners = stages.modules_in(stage.work / stage.lesson.id) if stage.name == "mine" else {}
        self.files = {str(file) for file in (*editable, *learners.values()) if file}
        self.result: dict[str, Any] = {}
        self.slip: dict[str, Any] | None = None
        self.watchdog = Watchdog(self.files, self.stuck)
        self.watchdog.start()

    def loading(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        except BaseException as error:
            self.cannot_load(error)
            raise

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self) -> Generator[None, Any, Any]:
        return (yield from self.loading())

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.cannot_load(excinfo.value)

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo and isinstance(node, pytest.Collector):
            self.cannot_load(call.excinfo.value)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            name = Path(report.nodeid).name
            self.write("test", name=name, file="", outcome="skipped", message=_why_skipped(report))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        mark = item.get_closest_marker("red_before")
        self.result, self.slip = {"outcome": "passed"}, None
        self.watchdog.next_test()
        if isinstance(item, SearchItem):
            item.progress = self.progress
            return (yield)
        done = yield
        reason = mark.args[0] if mark else None
        self.write("test", name=item.name, file=str(item.path), red_before=reason, **self.result)
        return done

    def progress(self) -> None:
        self.watchdog.next_test()  # a search that is getting on is not stuck
        self.write("progress")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        """Celery and Flask catch a task's or a view's error, and only log it."""
        logging.getLogger().addHandler(self)
        try:
            return (yield)
        finally:
            logging.getLogger().removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        _, error, trace = record.exc_info or (None, None, None)
        if error and not self.slip and SLIPS & {kind.__name__ for kind in type(error).__mro__}:
            self.slip = self.blame(error, trace)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self.result["outcome"] != "passed" or report.passed:
            return report
        self.result = {"outcome": report.outcome, "phase": report.when}
        if report.skipped:
            self.result["message"] = _why_skipped(report)
        elif call.excinfo and isinstance(call.excinfo.value, Breached):
            self.write("breach", **asdict(call.excinfo.value.breach))
        elif call.excinfo and isinstance(item, SearchItem):
            self.cannot_load(call.excinfo.value)
        elif call.excinfo:
            error = call.excinfo.value
            if call.when == "setup" and self.blame(error):  # the app is imported by a fixture
                self.cannot_load(error)
                item.session.shouldfail = "the app cannot start"
            message = _own_words(error)
            self.result |= _history(item, message) | {
                "message": message,
                "error_type": type(error).__name__,
                "blame": self.blame(error) or self.slip,
            }
        return report

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if exitstatus in (0, 1, 5):  # passed, failed, or skipped as a whole
            self.write("finished")
        gc.freeze()  # the process is about to end, so there is no need to sweep it

    def cannot_load(self, error: BaseException) -> None:
        while not self.blame(error) and error.__cause__:
            error = error.__cause__
        self.write("broken", why=f"{type(error).__name__}: {error}", blame=self.blame(error))

    def stuck(self, file: str | None, line: int) -> None:
        why = "This does not come to an end. Is there an endless loop, or a wait for ever?"
        self.write("broken", why=why, blame=file and {"file": file, "line": line, "error": why})

    def blame(
        self, error: BaseException, trace: TracebackType | None = None
    ) -> dict[str, Any] | None:
        """The last line of an editable file on the error's way up."""
        frames = list(traceback.walk_tb(trace or error.__traceback__))[::-1]
        if type(error).__name__ == "NeverSettles":  # the lab carries it past the looping code
            frames = list(traceback.walk_stack(frames[0][0]))
        for frame, line in frames:
            if frame.f_code.co_filename in self.files:
                text = f"{type(error).__name__}: {error}".splitlines()[0]
                return {"file": frame.f_code.co_filename, "line": line, "error": text}
        return None

    def write(self, kind: str, **fields: Any) -> None:
        with self.record.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"kind": kind, **fields}) + "\n")


def _why_skipped(report: pytest.TestReport | pytest.CollectReport) -> str:
    why = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
    return why.removeprefix("Skipped: ")


def _own_words(error: BaseException) -> str:
    """An assertion's message, without pytest's dissection. One that has none quotes itself."""
    words = re.split(r"\n\s*(?:assert |\+ +where )", str(error))[0].strip()
    if not (isinstance(error, AssertionError) and words.startswith("assert ")):
        return words
    source = traceback.extract_tb(error.__traceback__)[-1].line or ""
    expected, found = (each.removeprefix("assert ") for each in (source, words.splitlines()[0]))
    return f"The test expects: {expected}\nBut that came to:  {found}"


def _history(item: pytest.Item, verdict: str) -> dict[str, str]:
    for fixture in (getattr(item, "funcargs", None) or {}).values():
        history: Any = getattr(fixture, "history", None)
        if hasattr(history, "story"):
            told = {"story": history.story(), "svg": history.svg(verdict=verdict)}
            return told | {"traceback": traceback_of(getattr(fixture, "errors", ()))}
    return {}
