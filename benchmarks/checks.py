"""How long a learner waits: `python -m benchmarks.checks [LESSON]...`"""

import subprocess
import time
from tempfile import TemporaryDirectory

import click

from workshop.course.catalogue import Lesson, numbered
from workshop.course.options import LessonType
from workshop.course.stages import environment, python

TARGETS_S = {"red check": 3, "green check": 15, "explore": 30}


@click.command()
@click.argument("chosen", metavar="[N]...", nargs=-1, type=LessonType())
def main(chosen: tuple[Lesson, ...]) -> None:
    """Time `lesson check` on each starter and each solution. With no N, time `explore` too."""
    times: dict[str, dict[str, float]] = {name: {} for name in TARGETS_S}
    with TemporaryDirectory(prefix="sagashop-") as folder:
        _seconds(folder, 0, "lesson", "solve", "1")
        _seconds(folder, 0, "lesson", "check", "1")  # so that Python has compiled the libraries
        for lesson in chosen or numbered():
            for name, stage, code in (("red check", "reset", 1), ("green check", "solve", 0)):
                _seconds(folder, 0, "lesson", stage, lesson.id)
                taken = times[name][lesson.id] = _seconds(
                    folder, code, "lesson", "check", lesson.id
                )
                click.echo(f"{lesson.id:<26}{name:<13}{taken:5.1f} s", err=True)
        if not chosen:
            times["explore"]["the finished shop"] = _seconds(folder, 0, "explore")
    for name, taken_by in times.items():
        if taken_by:
            longest, where = max((seconds, each) for each, seconds in taken_by.items())
            verdict = "met" if longest <= TARGETS_S[name] else "MISSED"
            click.echo(f"{name}: at most {longest:.1f} s ({where}). {TARGETS_S[name]} s: {verdict}")


def _seconds(folder: str, code: int, *arguments: str) -> float:
    started = time.perf_counter()
    command = python("-m", "workshop", *arguments)
    done = subprocess.run(command, cwd=folder, env=environment(None), capture_output=True)
    if done.returncode != code:
        said = (done.stdout + done.stderr).decode(errors="replace")
        raise click.ClickException(f"{' '.join(arguments)} exited {done.returncode}:\n{said}")
    return time.perf_counter() - started


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.checks")
