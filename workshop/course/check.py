"""`lesson check`: the lesson's tests on the learner's copy, and then its search."""

import codecs
import os
import shlex
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import click
from tqdm import tqdm

from workshop.course import progress, verdict, workspace
from workshop.course.results import Blame, Run
from workshop.course.runs import run_tests
from workshop.course.stages import Stage, modules_in


class Verdict(NamedTuple):
    """The one verdict on a learner's code, which `lesson check` and the lab's button both give."""

    reason: Literal["green", "does not run", "a test", "a history", "not checked"]
    text: str
    run: Run

    @property
    def is_green(self) -> bool:
        return self.reason == "green"


def check(mine: Stage) -> bool:
    lesson = mine.lesson
    with _progress_bar() as show:
        found = judged(mine, show)
    click.echo(found.text)
    for copy in workspace.edited_given(mine.work, lesson):
        click.echo(f"\nNote: {verdict.shown(copy)} is only for reading. The tests do not use it.")
    click.echo(f"\nThe same tests in plain pytest: {_plain_command(mine)}")
    progress.update(mine.work, lesson, green=found.is_green)
    return found.is_green


def watch(mine: Stage) -> None:
    """The watcher starts first, so that a save during a run is not missed."""
    import watchfiles

    folder = mine.work / mine.lesson.id
    first = True
    for changes in watchfiles.watch(
        folder, watch_filter=watchfiles.PythonFilter(), yield_on_timeout=True, rust_timeout=200
    ):
        if (first or changes) and all((folder / path).exists() for path in mine.lesson.files):
            click.clear()
            check(mine)
            click.echo(f"\nWatching {verdict.shown(folder)}. Ctrl-C stops.")
        first = False


def judged(
    mine: Stage, show: Callable[[], object] = lambda: None, one_of_many: bool = False
) -> Verdict:
    """`show` is called for each history that holds. One of many stops at its first red test."""
    lesson = mine.lesson
    files = [mine.swaps()[path] for path in lesson.files]
    used = set(mine.swaps().values()) & set(modules_in(mine.work / lesson.id).values())
    if blame := next(filter(None, map(_syntax_error, sorted(used))), None):
        run = Run([], blame.error, blame, "")
    else:
        run = run_tests(mine, progress=show, stop_at_red=one_of_many, one_of_many=one_of_many)
    if run.broken:
        text = verdict.broken(lesson, run.broken, run.blame, run.output)
        return Verdict("does not run", text, run)
    if run.failed:
        starter = lesson.folder / "starter"
        untouched = [_text(file) for file in files] == [_text(starter / p) for p in lesson.files]
        names = [verdict.shown(file) for file in files]
        return Verdict("a test", verdict.red(lesson, run, names, verdict.program(), untouched), run)
    if run.breach:
        return Verdict("a history", verdict.unsafe(lesson, run, run.breach), run)
    if run.skipped:
        return Verdict("not checked", verdict.skipped(lesson, run), run)
    return Verdict("green", verdict.green(lesson, run), run)


@contextmanager
def _progress_bar() -> Iterator[Callable[[], None]]:
    """A terminal counts the histories as they hold. A log gets one line when the search begins."""
    text = "The tests pass. Playing histories of faults on your code"
    with ExitStack() as stack:
        bars: list[tqdm[Any]] = []

        def show() -> None:
            if not bars:
                form = "{desc}: {n} so far"
                bar = tqdm(desc=text, bar_format=form, leave=False, disable=None)
                bars.append(stack.enter_context(bar))
                if bar.disable:
                    click.echo(f"{text}...", err=True)
            bars[0].update()

        yield show


def _syntax_error(file: Path) -> Blame | None:
    source = file.read_bytes()
    if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in source:
        return Blame(str(file), 1, "Python cannot read this encoding. Save the file as UTF-8.")
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        advice = ". Save the file as UTF-8." if "utf-8" in error.msg.lower() else ""
        return Blame(str(file), error.lineno or 1, f"{type(error).__name__}: {error.msg}{advice}")
    return None


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace").strip()


def _plain_command(mine: Stage) -> str:
    """It names this environment's Python, which the learner has probably not activated.

    The `pytest` script would not do: it holds the path that the folder had when it was installed.
    """
    program = os.path.normpath(verdict.shown(sys.executable))
    tests = verdict.shown(mine.lesson.folder)
    words = [program, "-P", "-m", "pytest", tests, "--stage", "mine"]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
