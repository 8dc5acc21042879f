"""The shop as it stands before or after a lesson.

One rule: after lesson N, a module is the starter of the nearest later lesson that has one, else
the real file. So no version is stored twice, and the last lesson's solution is the app.
"""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from workshop.course.catalogue import ROOT, CourseError, Lesson, find, numbered
from workshop.course.finder import PACKAGES, StageFinder
from workshop.course.renames import bring_up_to_date

STAGES = ("before", "after", "mine")
VARIABLE = "SAGASHOP_STAGE"  # "<lesson id>:<stage>:<work folder>", for child processes

_active: "Stage | None" = None


def work_folder() -> Path:
    """`work/` under the current folder, or the one that we are standing in."""
    here = Path.cwd()
    inside = (folder for folder in (here, *here.parents) if (folder / "progress.json").is_file())
    return next((folder for folder in inside if folder.name == "work"), here / "work")


@dataclass(frozen=True)
class Stage:
    lesson: Lesson
    name: str = "after"
    work: Path = field(default_factory=work_folder)

    def __str__(self) -> str:
        return f"{self.lesson.id} ({self.name})"

    @property
    def slug(self) -> str:
        """A name for this stage's own data folder."""
        return f"{self.lesson.id}-{self.name}"

    def swaps(self) -> dict[str, Path]:
        """For each module that is not the real one, such as `tasks/outbox.py`, its file."""
        after = _after(self.lesson)
        if self.name == "after":
            return after
        before = after | {
            path: file
            for path, file in modules_in(self.lesson.folder / "starter").items()
            if path in self.lesson.files or not (path in after or (ROOT / path).is_file())
        }
        return before if self.name == "before" else before | self._learners_files()

    def source(self, path: str) -> Path | None:
        """The file that serves as `path` at this stage, if any does."""
        file = self.swaps().get(path, ROOT / path)
        return file if file.is_file() else None

    def describe(self) -> str:
        return f"Stage {self} swaps: {', '.join(sorted(self.swaps())) or 'nothing'}"

    def activate(self) -> None:
        """Makes this process import this stage. Call it before anything imports the app."""
        global _active
        if _active == self:
            return
        if _active or any(package in sys.modules for package in PACKAGES):
            raise CourseError(f"It is too late to switch to {self}: one process serves one stage.")
        sys.meta_path.insert(0, StageFinder(self.swaps()))
        _active = self

    def _learners_files(self) -> dict[str, Path]:
        folder = self.work / self.lesson.id
        files = modules_in(folder)
        if missing := [path for path in self.lesson.files if path not in files]:
            raise CourseError(
                f"{folder / missing[0]} is missing. Run `lesson start {self.lesson.short}` first."
            )
        bring_up_to_date(folder, files.values())
        packages = {*PACKAGES, self.lesson.id}
        return {path: file for path, file in files.items() if path.split("/")[0] in packages}


def activate(lesson: Lesson | str, stage: str = "after") -> Stage:
    chosen = Stage(find(lesson) if isinstance(lesson, str) else lesson, stage)
    chosen.activate()
    return chosen


def active() -> Stage | None:
    """This process's stage. None means the finished app."""
    return _active


def python(*arguments: str) -> list[str]:
    """The command for a child process. `-P` keeps a user's own `app.py` off its import path."""
    return [sys.executable, "-P", *arguments]


def environment(stage: Stage | None) -> dict[str, str]:
    """The environment for a child process, which then calls `activate_from_environment`."""
    variables = {name: value for name, value in os.environ.items() if name != VARIABLE}
    paths = [str(ROOT), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    variables["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(paths))
    if stage:
        variables[VARIABLE] = f"{stage.lesson.id}:{stage.name}:{stage.work}"
    return variables


def from_environment() -> Stage | None:
    if not (text := os.environ.get(VARIABLE)):
        return None
    lesson, name, work = text.split(":", 2)
    return Stage(find(lesson), name, Path(work))


def activate_from_environment() -> Stage | None:
    if stage := from_environment():
        stage.activate()
    return stage


def modules_in(folder: Path) -> dict[str, Path]:
    files = sorted(folder.rglob("[!.]*.py"))  # macOS and Emacs leave hidden copies of a file
    return {file.relative_to(folder).as_posix(): file for file in files}


def _after(lesson: Lesson) -> dict[str, Path]:
    if lesson.branches_from:
        own = modules_in(lesson.folder / "given") | modules_in(lesson.folder / "solution")
        return _after(find(lesson.branches_from)) | own
    swaps: dict[str, Path] = {}
    for later in reversed([each for each in numbered() if each.id > lesson.id]):
        swaps |= modules_in(later.folder / "starter")
    return swaps
