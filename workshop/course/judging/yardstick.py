"""Asking what the lesson's solution survives. Nobody writes that down: the solution is run.

Its answers are kept beside Python's own cache, under a digest of all the code that decides them,
so that a second check is quicker and no answer can outlive a change.
"""

import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Sequence, Set
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

import sagalab
from workshop.course.catalogue import ROOT, CourseError, Lesson
from workshop.course.stages import Stage, environment, python

OURS = ("app", "tasks", "steps", "workshop")
LIBRARIES = ("celery", "kombu", "sqlalchemy", "flask", "pydantic")


class Yardstick:
    def __init__(self, lesson: Lesson) -> None:
        self.stage = Stage(lesson, "after")
        self.file = lesson.folder / "__pycache__" / "yardstick.json"
        self.digest = _digest(self.stage)
        self.known = self._stored()
        self._solution: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        self._errors = TemporaryFile()
        if not self.known:
            self._started()  # so that it loads while the learner's code is played
        return self

    def __exit__(self, *_: object) -> None:
        if self._solution:
            with self._solution:
                self._solution.kill()
            self._store()
        self._errors.close()

    def avoided(
        self, name: str, fault: Sequence[str] | None, kinds: Set[str], struck: Set[str]
    ) -> set[str]:
        """See `solution.avoided`."""
        question = json.dumps([name, fault, sorted(kinds), sorted(struck)])
        if question not in self.known:
            self.known[question] = self._ask(question)
        return set(self.known[question])

    def _ask(self, question: str) -> list[str]:
        solution = self._started()
        assert solution.stdin
        assert solution.stdout
        with suppress(OSError):
            print(question, file=solution.stdin, flush=True)
        if answer := solution.stdout.readline():
            return list(json.loads(answer))
        self._errors.seek(0)
        said = self._errors.read().decode("utf-8", "replace")[-1500:]
        raise CourseError(f"The lesson's own solution failed, which is not your doing.\n{said}")

    def _started(self) -> "subprocess.Popen[str]":
        self._solution = self._solution or subprocess.Popen(
            python("-m", "workshop.course.judging.solution"),
            env=environment(self.stage),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            text=True,
        )
        return self._solution

    def _stored(self) -> dict[str, list[str]]:
        try:
            return dict(json.loads(self.file.read_bytes())[self.digest])
        except (OSError, ValueError, KeyError):
            return {}

    def _store(self) -> None:
        """Other checks may be running, and an installed course may be read-only."""
        with suppress(OSError):
            self.file.parent.mkdir(exist_ok=True)
            draft = self.file.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps({self.digest: self._stored() | self.known}), "utf-8")
            draft.replace(self.file)


def _digest(stage: Stage) -> str:
    folders = [*(ROOT / name for name in OURS), Path(sagalab.__file__).parent]
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    digest = hashlib.sha256(repr([sys.version, *map(version, LIBRARIES)]).encode())
    for file in [*files, *stage.swaps().values()]:
        digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()
