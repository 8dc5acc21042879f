"""Other answers to a lesson, from its `answers.toml`. They test the verdict, not the shop."""

import ast
import textwrap
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from workshop.course import check, workspace
from workshop.course.catalogue import Answer, CourseError, Edit, Lesson
from workshop.course.stages import Stage


@dataclass(frozen=True)
class Answers:
    correct: list[Answer]
    wrong: list[Answer]
    harmless: dict[str, str]  # for each mutant that stays green, why that is right


def of(lesson: Lesson) -> Answers:
    file = lesson.folder / "answers.toml"
    try:
        fields = tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
        correct, wrong = ([*map(_answer, fields.get(key, ()))] for key in ("correct", "wrong"))
    except (ValueError, KeyError, TypeError) as error:
        raise CourseError(f"{file} is malformed: {error}.") from None
    return Answers(correct, wrong, fields.get("harmless", {}))


def judged(lesson: Lesson, answer: Answer) -> check.Verdict:
    """What `lesson check` and the lab's button would find, up to the first red."""
    with TemporaryDirectory(prefix="sagashop-") as scratch:
        mine = Stage(lesson, "mine", Path(scratch).resolve())
        write(mine, answer)
        return check.judged(mine, one_of_many=True)


def write(mine: Stage, answer: Answer) -> None:
    workspace.copy_editable(mine.work, Stage(mine.lesson, "after"))
    for edit in answer.edits:
        if edit.file not in mine.lesson.files:
            raise CourseError(f"{edit.file} is not one of the lesson's files")
        file = mine.work / mine.lesson.id / edit.file
        file.write_text(edited(file.read_text("utf-8"), edit), "utf-8")


def functions(module: ast.Module) -> Iterator[tuple[list[ast.stmt], ast.FunctionDef]]:
    """Each function and method, after the list of statements that it is in."""
    for body in (module.body, *(c.body for c in module.body if isinstance(c, ast.ClassDef))):
        yield from ((body, each) for each in body if isinstance(each, ast.FunctionDef))


def _answer(fields: dict[str, Any]) -> Answer:
    edits = []
    for file, change in fields.items():
        if file.endswith(".py"):
            pairs = [(None, change)] if isinstance(change, str) else change
            edits += [Edit(file, old, new) for old, new in pairs]
    return Answer(fields["name"], tuple(edits), fields.get("shows", ""))


def edited(text: str, edit: Edit) -> str:
    if edit.old is None:
        return _redefined(text, edit.new)
    if (times := text.count(edit.old)) != 1:
        cause = f"must be in the solution's {edit.file} once, not {times} times"
        raise CourseError(f"{edit.old!r} {cause}")
    return text.replace(edit.old, edit.new)


def _redefined(text: str, definitions: str) -> str:
    """A function takes the place of its namesake. Imports go first, and anything else last."""
    module = ast.parse(text)
    places = {each.name: (body, each) for body, each in functions(module)}
    for new in ast.parse(textwrap.dedent(definitions)).body:
        if isinstance(new, ast.FunctionDef) and new.name in places:
            body, old = places[new.name]
            body[body.index(old)] = new
        elif isinstance(new, ast.Import | ast.ImportFrom):
            module.body.insert(0, new)
        else:
            module.body.append(new)
    return ast.unparse(module) + "\n"
