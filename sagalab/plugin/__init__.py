"""The pytest plugin. It imports the lab only for `--sagalab`, or for the fixture `sagalab`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from sagalab.plugin import flag

if TYPE_CHECKING:
    from sagalab.plugin.lab import Lab

REPORTED, REPLAYED = "sagalab", "sagalab replayed"  # properties, which pass through pytest-xdist


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("sagalab")
    flag.add_options(group)
    group.addoption("--sagalab-replay", metavar="NAME", help="Run only this schedule.")
    group.addoption(
        "--sagalab-svg", metavar="FOLDER", type=Path, help="Draw each story in this folder."
    )
    group.addoption(
        "--sagalab-budget", metavar="SECONDS", type=float, help="Stop each search after this long."
    )


def pytest_configure(config: pytest.Config) -> None:
    if flag.is_given(config):
        flag.start(config)


@pytest.fixture
def sagalab(request: pytest.FixtureRequest) -> Iterator["Lab"]:
    """Tries every crash, duplicate, delay and race on a Celery app: `sagalab.explore(...)`."""
    from sagalab.databases.real.permission import pytest_folders
    from sagalab.plugin.lab import Lab
    from sagalab.plugin.progress import Progress

    option = request.config.getoption
    pytest_folders[:] = [Path(folder)] if (folder := option("basetemp")) else []
    lab = Lab(
        request.node.name,
        Progress(request.config, request.node.name),
        replay=option("--sagalab-replay"),
        svg=option("--sagalab-svg"),
        budget=option("--sagalab-budget"),
    )
    yield lab
    request.node.user_properties += [(REPORTED, text) for text in lab.worth_telling]
    if lab.replayed:
        request.node.user_properties.append((REPLAYED, "yes"))


def pytest_sessionfinish(session: pytest.Session) -> None:
    """A replay that no test took up has not passed."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(session.config, "workerinput") and _missed_replay(reporter):
        session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR


def pytest_terminal_summary(terminalreporter: Any) -> None:
    lines = [f"{test}: {text}" for test, text in _properties(terminalreporter, REPORTED)]
    if _missed_replay(terminalreporter):
        lines.append("No test that ran has the schedule that --sagalab-replay names.")
    if lines:
        terminalreporter.section("sagalab")
        terminalreporter.line("\n".join(lines))


def _missed_replay(reporter: Any) -> bool:
    asked = reporter.config.getoption("--sagalab-replay")
    return (
        bool(asked) and not flag.is_given(reporter.config) and not _properties(reporter, REPLAYED)
    )


def _properties(reporter: Any, wanted: str) -> list[tuple[str, str]]:
    reports = (report for reports in reporter.stats.values() for report in reports)
    return [
        (report.nodeid, text)
        for report in reports
        if getattr(report, "when", "") == "teardown"
        for name, text in report.user_properties
        if name == wanted
    ]
