"""`sagashop lesson verify`."""

import os
import textwrap
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from authoring import answers
from authoring.verify import behaviour, pages
from authoring.verify.findings import Findings
from authoring.verify.shape import shape
from authoring.verify.typecheck import TypeChecker
from workshop.course.catalogue import Answer, Lesson, lessons
from workshop.course.options import LessonType
from workshop.needs import in_ci

PARTS = ("text", "tests", "answers", "types", "pages", "explorer")


@click.command()
@click.argument("chosen", metavar="[N]...", nargs=-1, type=LessonType())
@click.option("--write", is_flag=True, help="Regenerate what is stale, instead of failing.")
@click.option(
    "--only",
    type=click.Choice(PARTS, case_sensitive=False),
    multiple=True,
    help="Run just this part. The explorer's table is slow, and is checked only when named.",
)
@click.option(
    "--no-wrong",
    is_flag=True,
    help="Leave out the numbered lessons' wrong answers. The tests put those to the lab's button.",
)
def verify(chosen: tuple[Lesson, ...], write: bool, only: tuple[str, ...], no_wrong: bool) -> None:
    """Prove that each lesson goes red then green, and that its text is current."""
    parts = only or ("text", "tests", "answers", "types", *(() if chosen else ("pages",)))
    parts, verdicts = parts if no_wrong else (*parts, "wrong"), []
    with _pool(min(os.cpu_count() or 1, 8)) as pool:
        for name, found in _gates(tuple(dict.fromkeys(chosen)) or lessons(), parts, pool):
            found.settle_generated(
                write, "--write --only explorer" if name == "explorer" else "--write"
            )
            verdicts.append(_report(name, found))
    counts = (f"{verdicts.count(each)} {each.lower()}" for each in dict.fromkeys(verdicts))
    click.echo(f"\n{', '.join(counts)}.")
    raise SystemExit(1 if "FAILED" in verdicts else 0)


def _gates(
    chosen: Sequence[Lesson], parts: Sequence[str], pool: Executor
) -> Iterator[tuple[str, Findings]]:
    if {"text", "tests", "answers", "types"} & set(parts):
        yield from _lessons(chosen, parts, pool)
    if "pages" in parts:
        yield "pages", pages.listings()
    if "explorer" in parts:
        yield "explorer", pages.explorer_table(pool)


def _lessons(
    chosen: Sequence[Lesson], parts: Sequence[str], pool: Executor
) -> Iterator[tuple[str, Findings]]:
    """Starts every gate at once, and gives each lesson's findings in order."""
    with TemporaryDirectory(prefix="sagashop-") as scratch, _pool(1) as in_turn:
        types = TypeChecker(Path(scratch))
        jobs: dict[Lesson, list[Future[Findings]]] = {lesson: [] for lesson in chosen}
        for lesson, own in jobs.items():
            wrong: list[Answer] = []
            if "tests" in parts:
                own += (pool.submit(gate, lesson) for gate in (behaviour.before, behaviour.after))
                wrong += lesson.wrong
            if "answers" in parts:
                more = answers.of(lesson)
                wrong += more.wrong
                own += (pool.submit(behaviour.correct_answer, lesson, a) for a in more.correct)
            if "wrong" in parts or not lesson.number:
                own += (pool.submit(behaviour.wrong_answer, lesson, each) for each in wrong)
            if "types" in parts:
                own.append(in_turn.submit(types.check, lesson))
        for lesson, own in jobs.items():
            found = shape(lesson) if "text" in parts else Findings()
            for job in own:
                found += job.result()
            yield lesson.id, found
        types.save_cache()


@contextmanager
def _pool(size: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(size)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for the whole queue


def _report(name: str, found: Findings) -> str:
    """What could not be checked is never called ok, and in CI it is a failure."""
    skips = [f"not checked: {why}" for why in dict.fromkeys(found.skipped)]
    failed = found.problems or (skips and in_ci())
    verdict = "FAILED" if failed else "skipped" if skips else "ok"
    click.echo(f"{verdict:<8}{name:<25}{', '.join(found.facts)}".rstrip())
    for line in (*found.problems, *skips):
        click.echo("  - " + textwrap.indent(line, "    ").lstrip())
    return verdict
