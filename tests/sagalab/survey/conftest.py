import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest

HERE = Path(__file__).parent
QUESTIONS = ("repeat", "interrupt", "overlap", "early")

collect_ignore = ["on_django", "on_sqlalchemy"]  # the tests here run them, with the flag


class Outcome(NamedTuple):
    status: int
    text: str
    tasks: dict

    def verdicts(self, task):
        return " ".join(self.tasks[task][question] for question in QUESTIONS)


class Project:
    """Somebody's project, in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def copy(self, suite):
        shutil.copytree(HERE / suite, self.folder, dirs_exist_ok=True)
        return self

    def write(self, **files):
        for name, text in files.items():
            (self.folder / f"{name}.py").write_text(dedent(text))
        return self

    def pytest(self, *arguments, **variables):
        keep = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST", "SAGALAB"))}
        keep["PYTHONPATH"] = os.pathsep.join([str(self.folder), str(HERE.parents[2])])
        command = [sys.executable, "-m", "pytest", "-q", "-p", "sagalab.plugin", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=keep | variables, capture_output=True, text=True
        )
        return Outcome(done.returncode, done.stdout + done.stderr, {})

    def survey(self, *arguments, **variables):
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        done = self.pytest("--sagalab", f"--sagalab-report={report}", *arguments, **variables)
        assert report.exists(), done.text
        return done._replace(tasks=json.loads(report.read_text())["tasks"])


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
