"""`sagashop lesson ...`: the learner's commands."""

import json
from pkgutil import resolve_name
from typing import Any

import click

from workshop.course import check as checking
from workshop.course import progress, texts, workspace
from workshop.course.catalogue import ROOT, CourseError, Lesson, lessons
from workshop.course.options import LessonType
from workshop.course.solutions import solution_diff
from workshop.course.stages import Stage, work_folder
from workshop.course.verdict import program, shown

one_lesson = click.argument("chosen", metavar="N", type=LessonType())
FOR_AUTHORS = {
    "verify": "authoring.verify.command:verify",
    "mutate": "authoring.mutants.command:mutate",
}
HAS_AUTHORING = (ROOT / "authoring" / "verify").is_dir()  # a clone has it, and a wheel does not


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *(FOR_AUTHORS if HAS_AUTHORING else ())]  # in the order of use

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in FOR_AUTHORS:
            return super().get_command(ctx, cmd_name)
        if not HAS_AUTHORING:
            raise CourseError(f"`lesson {cmd_name}` is for authors: run it in a clone.")
        command: click.Command = resolve_name(FOR_AUTHORS[cmd_name])
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OSError as error:
            if not error.filename:
                raise
            raise CourseError(f"Cannot use {shown(error.filename)}: {error.strerror}.") from None


@click.group(cls=Commands)
def lesson() -> None:
    """Take the course. N is a lesson's number or name: 5, 05, 05_outbox or outbox."""


@lesson.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print the lessons as JSON.")
def list_lessons(as_json: bool) -> None:
    """Show the lessons and your progress."""
    if as_json:
        fields = ("id", "title", "track", "files")
        click.echo(json.dumps([{key: getattr(each, key) for key in fields} for each in lessons()]))
        return
    work, track = work_folder(), None
    width = max(len(each.id) for each in lessons())
    for each in lessons():
        if each.track != track:
            click.echo(each.track.capitalize())
        track = each.track
        click.echo(f"  {progress.status(work, each):<8} {each.id:<{width}}  {each.title}")
    if left := [each for each in lessons() if not progress.read(work, each).green]:
        chosen = next((each for each in left if (work / each.id).is_dir()), left[0])
        verb = "check" if (work / chosen.id).is_dir() else "start"
        click.echo(f"\nNext: {program()} lesson {verb} {chosen.short}")


@lesson.command()
@one_lesson
def start(chosen: Lesson) -> None:
    """Copy the starter to work/ and show the task. Never overwrites."""
    work = work_folder()
    progress.update(work, chosen)
    added = workspace.start(work, chosen)
    click.echo(f"{chosen.label}\nRead first: {shown(chosen.readme)}\n")
    click.echo(texts.for_terminal(texts.section(chosen, "Your task")) + "\n")
    for file in (work / chosen.id / path for path in chosen.files):
        click.echo(f"Edit {shown(file)}{'' if file in added else ' (yours, kept as it is)'}")
    click.echo(f"The rest of the shop at this stage, to read: {shown(work / 'given' / chosen.id)}")
    click.echo(f"Open the folder {shown(work)} in your editor, and it can complete the imports.")
    click.echo(f"\nThen: {program()} lesson check {chosen.short}")


@lesson.command()
@one_lesson
@click.option("--watch", is_flag=True, help="Check again whenever you save.")
def check(chosen: Lesson, watch: bool) -> None:
    """Test your copy, and then explore it. Exit 1 unless it is green."""
    mine = Stage(chosen, "mine")
    mine.swaps()  # refuses a lesson that was never started
    if not watch:
        raise SystemExit(0 if checking.check(mine) else 1)
    try:
        checking.watch(mine)
    except KeyboardInterrupt:
        click.echo()


@lesson.command()
@one_lesson
def hint(chosen: Lesson) -> None:
    """Show the next hint, after those that you have seen."""
    work, hints = work_folder(), texts.hints(chosen)
    seen = min(progress.read(work, chosen).hints + 1, len(hints))
    for number, text in enumerate(hints[:seen], 1):
        click.echo(f"Hint {number} of {len(hints)}\n\n{texts.for_terminal(text)}\n")
    more = "Another: {} lesson hint {}" if seen < len(hints) else "The answer: {} lesson diff {}"
    click.echo(more.format(program(), chosen.short))
    progress.update(work, chosen, hints=seen)


@lesson.command()
@one_lesson
def diff(chosen: Lesson) -> None:
    """Show the solution, as a diff from the starter."""
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in solution_diff(chosen).splitlines():
        click.secho(line, fg=colours.get(line[:1]))


@lesson.command()
@one_lesson
def solve(chosen: Lesson) -> None:
    """Put the solution into work/, keeping a backup of your files."""
    _replace(Stage(chosen, "after"), "solution")


@lesson.command()
@one_lesson
def reset(chosen: Lesson) -> None:
    """Put the starter back into work/, keeping a backup of your files."""
    _replace(Stage(chosen, "before"), "starter")


def _replace(stage: Stage, what: str) -> None:
    progress.update(stage.work, stage.lesson, green=False, solved=stage.name == "after")
    if backup := workspace.replace(stage.work, stage):
        click.echo(f"Your files are saved in {shown(backup)}")
    click.echo(f"The {what} is in {shown(stage.work / stage.lesson.id)}")
    click.echo(f"Then: {program()} lesson check {stage.lesson.short}")
