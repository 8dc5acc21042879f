"""`pytest --sagalab` and its options. Without one of them, the survey is not even imported."""

import re

import pytest

# A survey's replay names a question. One of `sagalab.explore` has an @ in its place.
SURVEYS_REPLAY = re.compile(r"/(repeat|interrupt|overlap|early)\.\d+/[0-9a-f]{8}\.")


def add_options(group: pytest.OptionGroup) -> None:
    group.addoption(
        "--sagalab",
        action="store_true",
        help="Find the Celery tasks that are not safe to repeat, interrupt, overlap or send early.",
    )
    group.addoption(
        "--sagalab-report", metavar="FILE", help="Write what --sagalab finds as .html or .json."
    )
    group.addoption(
        "--sagalab-baseline",
        metavar="FILE",
        help="Accept the findings in this file. If there is no such file, write it.",
    )


def is_given(config: pytest.Config) -> bool:
    asked = any(config.getoption(f"--sagalab{each}") for each in ("", "-report", "-baseline"))
    return asked or bool(SURVEYS_REPLAY.search(config.getoption("--sagalab-replay") or ""))


def start(config: pytest.Config) -> None:
    from sagalab.plugin.progress import Progress
    from sagalab.survey.hooks import Survey

    config.pluginmanager.register(Survey(config, Progress(config, "trying")), "sagalab survey")
