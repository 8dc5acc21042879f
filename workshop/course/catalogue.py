"""The lessons, read from the `lesson.toml` in each one's folder."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]  # holds every package, in a clone and when installed
LESSONS = ROOT / "lessons"
IN_CLONE = (ROOT / "pyproject.toml").is_file() and (ROOT / "tests").is_dir()
TRACKS = ("core", "advanced", "elective")


class CourseError(Exception):
    """A wrong call or a malformed lesson. Its text is one sentence for the user."""


@dataclass(frozen=True)
class Hole:
    """An earlier lesson's test that this lesson breaks, until a later one mends it."""

    test: str
    mended_by: str


@dataclass(frozen=True)
class Edit:
    file: str
    old: str | None  # None: `new` holds definitions, which replace those of the same names
    new: str


@dataclass(frozen=True)
class Answer:
    """Another way to do a lesson, right or wrong, as edits to the solution."""

    name: str
    edits: tuple[Edit, ...]
    shows: str = ""  # words that a wrong answer's verdict must hold


@dataclass(frozen=True)
class Lesson:
    folder: Path
    title: str
    track: str
    red: str  # what is wrong before the lesson
    pattern: str
    files: tuple[str, ...]  # what the learner edits
    branches_from: str | None = None  # electives only
    holes: tuple[Hole, ...] = ()
    wrong: tuple[Answer, ...] = ()
    teaching: Mapping[str, str | int] = field(default_factory=dict, compare=False)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def number(self) -> int | None:
        """None for an elective."""
        return None if self.branches_from else int(self.id[:2])

    @property
    def name(self) -> str:
        return self.id if self.branches_from else self.id[3:]

    @property
    def short(self) -> str:
        """The least that one can type for it."""
        return str(self.number or self.id)

    @property
    def label(self) -> str:
        kind = "Elective" if self.branches_from else f"Lesson {self.id[:2]}"
        return f"{kind}, {self.title}"

    @property
    def readme(self) -> Path:
        return self.folder / "README.md"


@cache
def lessons() -> tuple[Lesson, ...]:
    """The numbered lessons in order, then the electives."""
    patterns = ("[0-9][0-9]_*/lesson.toml", "electives/*/lesson.toml")
    return tuple(_read(file) for pattern in patterns for file in sorted(LESSONS.glob(pattern)))


def numbered() -> tuple[Lesson, ...]:
    return tuple(lesson for lesson in lessons() if lesson.number)


def find(text: str) -> Lesson:
    """Accepts `5`, `05`, `05_outbox`, `outbox` and the folder's path, in any letter case."""
    wanted = _plain(text.replace("\\", "/").strip().rstrip("/").rpartition("/")[2])
    for lesson in lessons():
        if wanted in (_plain(lesson.id), lesson.name, lesson.short):
            return lesson
    choices = ", ".join(lesson.id for lesson in lessons())
    raise CourseError(f"There is no lesson {text.strip()!a}. Choose from: {choices}.")


def _plain(text: str) -> str:
    return "_".join(text.lower().split()).replace("-", "_").lstrip("0")


def _read(file: Path) -> Lesson:
    try:
        fields = tomllib.loads(file.read_text("utf-8-sig"))
        fields["files"] = tuple(fields["files"])
        fields["holes"] = tuple(Hole(**hole) for hole in fields.get("holes", ()))
        fields["wrong"] = tuple(
            Answer(wrong["name"], tuple(Edit(**edit) for edit in wrong["edits"]))
            for wrong in fields.get("wrong", ())
        )
        lesson = Lesson(file.parent, **fields)
    except KeyError as error:
        raise CourseError(f"{file} lacks the key {error}.") from None
    except (tomllib.TOMLDecodeError, TypeError) as error:
        raise CourseError(f"{file} is malformed: {error}.") from None
    if lesson.track not in TRACKS:
        raise CourseError(f"{file}: the track must be one of {', '.join(TRACKS)}.")
    if (file.parent.parent != LESSONS) != bool(lesson.branches_from):
        raise CourseError(f"{file}: every elective, and no other lesson, has `branches_from`.")
    return lesson
