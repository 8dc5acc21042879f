"""Give a folder of answers their verdicts: `python -m authoring.score FOLDER`.

Each answer is a folder such as `05-right-row-at-a-time` or `18-key-alone`, with the files that it
changes. Its name begins with the lesson's number, and has the word `right` next if it is right.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from workshop.course import check, workspace
from workshop.course.catalogue import find
from workshop.course.stages import Stage


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--match", default="", metavar="TEXT", help="Only answers with this in their name.")
@click.option("--stories", is_flag=True, help="Print what `lesson check` says of each.")
def main(folder: Path, match: str, stories: bool) -> None:
    """Exit 1 if a wrong answer is green, or a right one is red."""
    answers = [each for each in sorted(folder.glob("[0-9][0-9]-*/")) if match in each.name]
    if not answers:
        raise click.UsageError("There is no such answer in that folder.")
    score: dict[bool, list[bool]] = {True: [], False: []}
    for answer in answers:
        is_right = answer.name.split("-")[1] == "right"
        verdict = _judged(answer)
        score[is_right].append(fits := verdict.is_green == is_right)
        click.echo(f"{'ok' if fits else 'MISSED':<8}{verdict.reason:<14}{answer.name}")
        if stories:
            click.echo(f"\n{verdict.text}\n")
    wrong, right = score[False], score[True]
    click.echo(f"\n{sum(wrong)} of {len(wrong)} wrong answers are red.")
    click.echo(f"{sum(right)} of {len(right)} right answers are green.")
    raise SystemExit(0 if all(wrong + right) else 1)


def _judged(answer: Path) -> check.Verdict:
    with TemporaryDirectory(prefix="sagashop-") as scratch:
        mine = Stage(find(answer.name[:2]), "mine", Path(scratch).resolve())
        workspace.copy_editable(mine.work, Stage(mine.lesson, "before"))
        shutil.copytree(answer, mine.work / mine.lesson.id, dirs_exist_ok=True)
        return check.judged(mine, one_of_many=True)


if __name__ == "__main__":
    main(prog_name="python -m authoring.score")
