"""The pages that list the lessons. Each is generated, so none can fall behind."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from typing import Any

from authoring.verify.findings import Findings
from workshop.course.catalogue import IN_CLONE, LESSONS, ROOT, Lesson, lessons, numbered
from workshop.course.stages import Stage, environment, python

INDEX = LESSONS / "README.md"
NOTES_HEAD = """\
# Teaching notes

The answer to each lesson's question, what to discuss, and what to cut if time is short. This page
is generated from each `lesson.toml`, which also lists the common mistakes.
"""


def listings() -> Findings:
    found = Findings()
    found.blocks[INDEX, "lessons"] = _lesson_table()
    if IN_CLONE:
        notes = [NOTES_HEAD, *map(_notes, lessons())]
        found.generated[ROOT / "docs" / "teaching-notes.md"] = "\n".join(notes)
    return found


def explorer_table(pool: Executor) -> Findings:
    stages = [Stage(numbered()[0], "before"), *(Stage(lesson, "after") for lesson in numbered())]
    found, rows = Findings(), []
    for stage, done in zip(stages, pool.map(explored, stages), strict=True):
        try:
            report = json.loads(done.stdout)
        except ValueError:
            found.problems.append(f"explore fails on {stage}: {done.stderr.strip()[-500:]}")
            continue
        if not report["complete"]:
            found.problems.append(f"explore does not try every schedule of {stage}")
        if stage == stages[-1] and report["broken"]:
            found.problems.append("explore still breaks the finished shop")
        rows.append(explorer_row(stage, report))
    if not found.problems:
        found.blocks[INDEX, "explorer"] = _table(["Stage", "Schedules", "Broken", "Damage"], rows)
    return found


def explored(stage: Stage) -> subprocess.CompletedProcess[str]:
    options = ["--lesson", stage.lesson.id, "--stage", stage.name, "--faults", "1", "--json"]
    command = python("-X", "utf8", "-m", "workshop", "explore", "--jobs", "1", *options)
    return subprocess.run(command, env=environment(None), capture_output=True, encoding="utf-8")


def explorer_row(stage: Stage, report: dict[str, Any]) -> list[str]:
    damage = sorted(report["damage"].items(), key=lambda each: (-each[1], each[0]))
    kinds = ", ".join(f"{kind} ({times:,})" for kind, times in damage)
    counts = (f"{report[key]:,}" for key in ("schedules", "broken"))
    return [f"{stage.name} {stage.lesson.id}", *counts, kinds or "none"]


def _lesson_table() -> str:
    rows = [[_link(each), each.track, each.red, each.pattern] for each in lessons()]
    return _table(["Lesson", "Track", "What goes wrong", "Pattern"], rows)


def _notes(lesson: Lesson) -> str:
    folder, teaching = _folder(lesson, "../lessons/"), lesson.teaching
    said = {key: str(value).strip() for key, value in teaching.items()}
    heading = f"## [{_name(lesson)}]({folder}/README.md#predict), {said.get('minutes')} min"
    notes = (f"**{key.title()}.** {said.get(key)}" for key in ("answer", "debrief", "cut"))
    return "\n\n".join([heading, *notes]) + "\n"


def _name(lesson: Lesson) -> str:
    return f"{lesson.id[:2]}. {lesson.title}" if lesson.number else lesson.title


def _folder(lesson: Lesson, prefix: str) -> str:
    return prefix + lesson.folder.relative_to(LESSONS).as_posix()


def _link(lesson: Lesson) -> str:
    return f"[{_name(lesson)}]({_folder(lesson, '')}/README.md)"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (head, ["---"] * len(head), *rows)
    cells = ([" ".join(cell.replace("|", r"\|").split()) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)
