"""The survey's place in a pytest session. It is registered only when the flag is given."""

import pickle
from collections.abc import Callable, Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from sagalab.databases.real.permission import pytest_folders
from sagalab.runtime.watch import current_watch
from sagalab.survey.answers import Results
from sagalab.survey.replay import Replay, digest
from sagalab.survey.telling import baseline, files, text
from sagalab.survey.telling.verdicts import Row, Verdicts
from sagalab.survey.trying import flushes, rerun
from sagalab.survey.trying.inquiry import Inquiry
from sagalab.survey.watching import source
from sagalab.survey.watching.listening import Listeners
from sagalab.survey.watching.run import Run, running

Wrapper = Generator[None, Any, None]


class Survey:
    def __init__(self, config: pytest.Config, progress: Callable[[str], None]) -> None:
        self.config = config
        self.replay = Replay.read(config.getoption("--sagalab-replay"))
        self.report, self.baseline = self._file("report"), self._file("baseline")
        if self.report and self.report.suffix.lower() not in (".html", ".json"):
            raise pytest.UsageError("--sagalab-report takes a file that ends in .html or .json.")
        if self.report and self.report == self.baseline:
            raise pytest.UsageError("The report would overwrite the baseline. Name two files.")
        self.accepted = baseline.read(self.baseline) if self.baseline else None
        pytest_folders[:] = [Path(folder)] if (folder := config.getoption("basetemp")) else []
        stack = ExitStack()
        config.add_cleanup(stack.close)
        self.listeners = Listeners(stack)
        self.inquiry = Inquiry(self.listeners, progress)
        self.results = Results()
        self.rows: list[Row] | None = None
        self.notes: list[str] = []
        self.is_whole = True
        self._has_flushed = False
        self._outcomes: dict[str, bool] = {}  # of the running test's phases

    # While the suite runs

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        source.collected |= {str(each.path) for each in items if isinstance(each, pytest.Function)}
        if self.replay:
            items[:] = [each for each in items if digest(each.nodeid) == self.replay.digest]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        if "sagalab" in getattr(item, "fixturenames", ("sagalab",)):  # it has faults of its own
            yield
            return
        if not (self._has_flushed or self.replay) and flushes.empties_the_database(item):
            self._has_flushed = True
            if self.inquiry.items and flushes.has_rows_to_lose():
                self.inquiry.try_what_has_passed()
                rerun.forget_fixtures(item.session, item)
        run, self._outcomes = Run(item.nodeid), {}
        running.append(run)
        current_watch.append(run.watch)
        yield
        current_watch.pop()
        running.pop()
        if self._outcomes.get("call") and all(self._outcomes.values()):
            self.inquiry.keep(item, run)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._outcomes[report.when] = report.passed
        if report.when == "call" and running:
            running[-1].paused = True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        run = running[-1] if running else Run("")
        was_paused = run.paused
        run.paused |= fixturedef.scope != "function"
        yield
        run.paused = was_paused
        for listener in self.listeners.after_fixture:
            listener()

    # When it has run

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Wrapper:
        with rerun.keeping_the_sessions_fixtures(session):
            outcome = yield
        if outcome.excinfo or self.config.option.collectonly:
            return
        try:
            self.results.add(
                self.inquiry.ask_one(self.replay) if self.replay else self.inquiry.ask_all()
            )
        except KeyboardInterrupt as interruption:
            outcome.force_exception(interruption)
            self.results.add(self.inquiry.so_far())
            self.is_whole = False
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["sagalab"] = pickle.dumps(self.results)
        else:
            self.rows = Verdicts(self.results).rows()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Under pytest-xdist, each worker tries the tests that it has run."""
        if results := getattr(node, "workeroutput", {}).get("sagalab"):
            self.results.add(pickle.loads(results))
        else:
            self.is_whole = False
            self.notes.append("A worker of pytest-xdist has died, and its answers are missing.")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.rows is None:
            return
        findings = [finding for row in self.rows for finding in row.findings]
        if self.baseline and self.accepted is None and self.is_whole:
            self.accepted = baseline.write(self.baseline, findings)
            self.notes.append(f"Wrote the baseline {self.baseline}.")
        baseline.accept(findings, self.accepted or set())
        if self.report:
            files.write(self.report, self.rows, self._summary())
            self.notes.append(f"Wrote {self.report}.")
        if self.replay and not self.results.answers:
            self.notes.append("No test that passed has the trial that --sagalab-replay names.")
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif any(each.fails for each in findings):
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.rows is None:
            return
        terminalreporter.section("sagalab")
        findings = [each for row in self.rows for each in row.findings if not each.accepted]
        for finding in sorted(findings, key=lambda each: each.fails):  # the worst stay in sight
            title = text.printable(text.headline(finding))
            terminalreporter.section(title, "_", red=finding.fails, yellow=not finding.fails)
            terminalreporter.line(f"{text.of_finding(finding)}\n")
        if self.replay:
            replayed = (row.answers[self.replay.question] for row in self.rows)
            lines = [f"{self.replay.question}: {verdict} ({why})" for verdict, why in replayed]
        else:
            lines = [*text.unknowns(self.rows), "", *text.table(self.rows), "", self._summary()]
        terminalreporter.line("\n".join([*lines, *self.notes]))

    def _summary(self) -> str:
        return text.summary(self.rows or [], self.results.reruns)

    def _file(self, option: str) -> Path | None:
        name = (self.config.getoption(f"--sagalab-{option}") or "").strip()
        if not name:
            return None
        file = (self.config.invocation_params.dir / Path(name).expanduser()).resolve()
        if file.is_dir() or any(each.is_file() for each in file.parents):
            raise pytest.UsageError(f"--sagalab-{option} cannot write a file at {name}.")
        return file
