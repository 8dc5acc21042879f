"""The gates that only read: the lesson's files are all there, and its text is current."""

import re
import shlex
from collections.abc import Iterator
from pkgutil import resolve_name
from urllib.parse import unquote

import click

from authoring import answers
from authoring.verify.findings import Findings
from workshop.course import texts
from workshop.course.catalogue import IN_CLONE, ROOT, Lesson, find
from workshop.course.solutions import solution_diff
from workshop.course.stages import STAGES, Stage, modules_in

TEACHING = ("answer", "debrief", "cut", "minutes")
PRINTED = ("Your task", "Hints", "What still breaks")
COMMAND = re.compile(r"(?:\$ )?(python run\.py|sagashop|pytest) (.+)")


def shape(lesson: Lesson) -> Findings:
    found = Findings([*_declarations(lesson), *_starters(lesson), *_text(lesson)])
    diff = found.generated[lesson.folder / "solution.diff"] = solution_diff(lesson)
    found.facts.append(f"diff of {len(diff.splitlines())} lines")
    return found


def _declarations(lesson: Lesson) -> Iterator[str]:
    if not lesson.wrong:
        yield "lesson.toml has no [[wrong]] answer"
    if lesson.number and len(answers.of(lesson).correct) < 2:
        yield "answers.toml needs two [[correct]] answers, built differently from the solution"
    if missing := [key for key in TEACHING if key not in lesson.teaching]:
        yield f"lesson.toml lacks {', '.join(missing)} under [teaching]"
    for hole in lesson.holes:
        mender = find(hole.mended_by)
        if not (mender.number and mender.id > lesson.id):
            yield f"the hole {hole.test} must be mended by a later lesson"


def _starters(lesson: Lesson) -> Iterator[str]:
    starters, after = modules_in(lesson.folder / "starter"), Stage(lesson, "after")
    yield from (f"starter/{path} is missing" for path in lesson.files if path not in starters)
    for path, file in starters.items():
        text, following = file.read_text("utf-8"), after.source(path)
        if following and following.read_text("utf-8") == text:
            yield f"starter/{path} is the same as its next version"
        if word := re.search(r"\b(TODO|NotImplementedError)\b", text):
            yield f"starter/{path} has a {word[0]}: a starter works, and the README has the task"


def _text(lesson: Lesson) -> Iterator[str]:
    if not lesson.readme.is_file():
        yield "README.md is missing"
        return
    page, sections = lesson.readme.read_text("utf-8-sig"), texts.sections(lesson)
    if lesson.number and not page.startswith(title := f"# {lesson.id[:2]}. {lesson.title}\n"):
        yield f"README.md must begin with {title.strip()!r}"
    if [name for name in sections if name in texts.SECTIONS and sections[name]] != [
        *texts.SECTIONS
    ]:
        yield f"README.md needs these sections, in order: {', '.join(texts.SECTIONS)}"
    if len(texts.hints(lesson)) != 3 or not all(texts.hints(lesson)):
        yield "README.md needs three hints"
    if lesson.number and "(failure.svg)" not in page:
        yield "README.md does not show failure.svg"
    for name in PRINTED:
        if not sections.get(name, "").isascii():
            yield f"README.md: {name!r} is printed in terminals, so it must be ASCII"
    yield from (f"README.md: {problem}" for problem in _references(lesson, page))


def wrong_commands(lesson: Lesson, page: str) -> Iterator[str]:
    """What is wrong with each command that the page quotes. `N` stands for the lesson."""
    code = [line for line, fenced in texts.lines_of(page) if fenced]
    for text in code + re.findall(r"`([^`]+)`", texts.prose_of(page)):
        if (command := COMMAND.fullmatch(text.strip())) and (why := _refusal(lesson, command)):
            yield f"`{text.strip()}` does not work: {why}"


def _references(lesson: Lesson, page: str) -> Iterator[str]:
    page = texts.with_block(page, "red", "") if texts.has_block(page, "red") else page
    yield from wrong_commands(lesson, page)
    for path in re.findall(rf"work/{lesson.id}/([\w/]+\.py)", page):
        if path not in lesson.files:
            yield f"work/{lesson.id}/{path} is not one of the lesson's files"
    for _, target in texts.LINK.findall(re.sub(r"`[^`]*`", "", texts.prose_of(page))):
        file = unquote(target.partition("#")[0])
        local = IN_CLONE and ":" not in file and file not in ("failure.svg", "solution.diff")
        if local and not (lesson.folder / file).exists():
            yield f"the link to {target} leads nowhere"


def _refusal(lesson: Lesson, command: re.Match[str]) -> str | None:
    try:
        words = [lesson.short if w == "N" else w for w in shlex.split(command[2], comments=True)]
        if command[1] == "pytest" or words[0] == "test":
            return _pytest_refusal(words)
        sagashop = resolve_name("workshop.cli:main")  # by name, as it names its own subcommands
        _parse(sagashop, [word for word in words if word not in ("--help", "-h")])
    except (click.UsageError, ValueError) as error:
        return str(error)
    return None


def _parse(command: click.Command, words: list[str]) -> None:
    """Parses as the real command would, and runs nothing."""
    if not isinstance(command, click.Group):
        command.make_context(command.name, words)
    elif words:
        if not (inner := command.get_command(click.Context(command), words[0])):
            raise click.UsageError(f"there is no command {words[0]!r}")
        _parse(inner, words[1:])


def _pytest_refusal(words: list[str]) -> str | None:
    for previous, word in zip(["", *words], words, strict=False):
        path = word.partition("::")[0]
        ours = path.startswith("lessons/") or (IN_CLONE and path.startswith("tests/"))
        if ours and not (ROOT / path).exists():
            return f"there is no {path}"
        if previous == "--stage" and word not in STAGES:
            return f"there is no stage {word!r}"
    return None
