"""What `lesson check` says. A red test teaches, so it must never look like a broken install."""

import os
import re
import textwrap
from pathlib import Path
from urllib.parse import urlencode

from workshop.course import texts
from workshop.course.catalogue import Lesson, lessons
from workshop.course.results import Blame, Breach, Result, Run

SIMULATOR = "http://127.0.0.1:8000/lab/simulator"


def program() -> str:
    """How the user calls us. `run.py` says so through the environment."""
    return os.environ.get("SAGASHOP_COMMAND", "sagashop")


def shown(path: Path | str) -> str:
    path = Path(path)
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def red(lesson: Lesson, run: Run, files: list[str], command: str, untouched: bool) -> str:
    first, *others = run.failed
    expected = "Red is where this lesson starts." if untouched else "Not there yet."
    parts = [
        f"{_score(lesson, run)} {expected}",
        "\n".join(filter(None, [first.name, _indented(first.story)])),
    ]
    blame = None if untouched else first.blame
    if not (blame and blame.error == _message(first)):
        parts.append(_indented(_message(first)))
    if blame:
        parts.append(_indented(f"Your code stopped at {blamed(blame)}"))
    elif first.traceback and not untouched:
        parts.append(unexpected(first.traceback))
    if others:
        parts.append("\n".join(["Also red:", *(f"  {test.name}" for test in others)]))
    if run.skipped:
        parts.append("\n".join(["Some tests cannot run here:", *_skip_reasons(run)]))
    edit = "Edit " + "\n and ".join(files)
    return "\n\n".join([*parts, f"{edit}\nStuck? {command} lesson hint {lesson.short}"])


def unsafe(lesson: Lesson, run: Run, breach: Breach) -> str:
    headline = f"{_score(lesson, run)} Not there yet: one history goes wrong."
    stuck = f"Stuck? {program()} lesson hint {lesson.short}"
    return "\n\n".join([headline, story_of(lesson, breach), stuck])


def story_of(lesson: Lesson, breach: Breach) -> str:
    parts = ["\n".join(filter(None, [breach.title, _indented(breach.story)]))]
    parts.append(_indented(breach.verdict))
    if breach.line:
        parts.append(f"  The fault struck at {breach.line}")
    if breach.traceback:
        parts.append(unexpected(breach.traceback))
    options = f"--lesson {lesson.short} --stage mine --replay {breach.schedule}"
    query = {"lesson": lesson.short, "right": "mine", "schedule": breach.schedule}
    parts += (
        "This does not happen to the lesson's solution.",
        f"Replay it:\n  {program()} explore {options}\n"
        f"Step through it, while `{program()} up` is running:\n"
        f"  {SIMULATOR}?{urlencode(query, safe='/@:')}",
    )
    return "\n\n".join(parts)


def unexpected(traceback: str) -> str:
    return f"  An exception that the lab did not cause:\n{_indented(traceback)}"


def green(lesson: Lesson, run: Run) -> str:
    searched = f" So do {run.schedules:,} histories of faults." if run.schedules else ""
    parts = [f"{_score(lesson, run)}{searched} Green!"]
    if hole := texts.section(lesson, "What still breaks"):
        parts.append(f"What still breaks\n\n{texts.for_terminal(hole)}")
    parts.append(f"Why it works, and a stretch task: {shown(lesson.readme)}")
    later = lessons()[lessons().index(lesson) + 1 :]
    if later:
        parts.append(f"Next: {later[0].label}.\n  {program()} lesson start {later[0].short}")
    else:
        parts.append(f"That is the end of the list. `{program()} lesson list` shows your progress.")
    return "\n\n".join(parts)


def skipped(lesson: Lesson, run: Run) -> str:
    headline = f"{lesson.label}: not checked, since it has tests that cannot run here."
    return "\n\n".join([headline, *_skip_reasons(run)])


def broken(lesson: Lesson, why: str, blame: Blame | None, output: str = "") -> str:
    detail = blamed(blame) if blame else "\n".join([why, *_last_words(why, output)])
    return f"{lesson.label}: the tests could not run.\n\n{_indented(detail)}"


def blamed(blame: Blame) -> str:
    lines = Path(blame.file).read_text("utf-8-sig", "replace").split("\n")
    source = "".join(lines[blame.line - 1 : blame.line]).strip()
    quoted = f"\n    {source[:200]}" if source.isprintable() and source else ""
    return f"{shown(blame.file)}, line {blame.line}:{quoted}\n{blame.error}"


def _last_words(why: str, output: str) -> list[str]:
    """An error speaks for itself. A process that just ended leaves only its output."""
    return [] if re.match(r"\w+: ", why) else output.strip().splitlines()[-10:]


def _skip_reasons(run: Run) -> list[str]:
    return list(dict.fromkeys(_indented(test.message) for test in run.skipped))


def _score(lesson: Lesson, run: Run) -> str:
    return f"{lesson.label}: {len(run.passed)} of {len(run.tests)} tests pass."


def _message(test: Result) -> str:
    plain = test.error_type in ("AssertionError", "Failed", "")
    return test.message if plain else f"{test.error_type}: {test.message}"


def _indented(text: str) -> str:
    return textwrap.indent(textwrap.dedent(text).strip("\n"), "  ")
