"""`sagashop lesson mutate`."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import click

from authoring import answers
from authoring.mutants.making import mutants
from authoring.verify.behaviour import does_not_run
from workshop.course.catalogue import Answer, Lesson, numbered
from workshop.course.options import LessonType

BY_TEST, BY_SEARCH = "killed by a test", "killed by the search"
HARMLESS, SURVIVED = "harmless", "SURVIVED"
NO_ANSWER = "left out, since they do not run"


@click.command()
@click.argument("chosen", metavar="[N]...", nargs=-1, type=LessonType())
@click.option("--match", default="", metavar="TEXT", help="Only mutants with this in their name.")
@click.option("--list", "only_list", is_flag=True, help="Name the mutants, and run none.")
@click.option("--jobs", type=click.IntRange(1), help="Processes to use. One a core by default.")
def mutate(chosen: tuple[Lesson, ...], match: str, only_list: bool, jobs: int | None) -> None:
    """Put one mistake at a time into each solution. Exit 1 if one stays green, unexplained."""
    fates = Counter[str]()
    with ThreadPoolExecutor(jobs or os.cpu_count()) as pool:
        for lesson in dict.fromkeys(chosen) or numbered():
            some = [each for each in mutants(lesson) if match.strip().lower() in each.name.lower()]
            found = ["listed"] * len(some) if only_list else pool.map(partial(fate, lesson), some)
            for mutant, end in zip(some, found, strict=True):
                fates[end] += 1
                click.echo(f"{lesson.short:>2}  {end.partition(',')[0]:<22}{mutant.name}")
    if not fates:
        raise click.UsageError("No mutant matches.")
    counts = ", ".join(f"{times} {end}" for end, times in fates.most_common())
    click.echo(f"\n{fates.total()} mutants: {counts}.")
    if fates[SURVIVED]:
        click.echo("Kill each survivor, or say under [harmless] in its answers.toml why it is.")
    raise SystemExit(1 if fates[SURVIVED] else 0)


def fate(lesson: Lesson, mutant: Answer) -> str:
    judged = answers.judged(lesson, mutant)
    run = judged.run
    if judged.is_green:
        return HARMLESS if mutant.name in answers.of(lesson).harmless else SURVIVED
    if does_not_run(run) or (run.broken and not run.blame):
        return NO_ANSWER
    return BY_SEARCH if run.breach else BY_TEST
