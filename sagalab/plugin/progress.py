"""A line in the terminal every few seconds of a long search."""

import time
from contextlib import nullcontext

import pytest

EVERY_S = 5.0


class Progress:
    def __init__(self, config: pytest.Config, test: str) -> None:
        self.plugins, self.test = config.pluginmanager, test
        self.last_shown = time.perf_counter()  # the one clock that the lab leaves running

    def __call__(self, text: str) -> None:
        reporter = self.plugins.get_plugin("terminalreporter")
        if reporter and time.perf_counter() - self.last_shown >= EVERY_S:
            self.last_shown = time.perf_counter()
            capture = self.plugins.get_plugin("capturemanager")
            with capture.global_and_fixture_disabled() if capture else nullcontext():
                if reporter._tw.width_of_current_line:  # pytest's dots
                    reporter.line("")
                reporter.write_line(f"sagalab: {self.test}: {text}")
                reporter.flush()
