"""`explore`: try every fault at every point of the shop, and tell what broke."""

import json
import os
import sys
import traceback
from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path

import click
from tqdm import tqdm

import sagalab
from sagalab import Findings, Search, Unrepeatable, faults_in
from workshop.course.options import stage_options
from workshop.course.results import traceback_of
from workshop.course.stages import Stage
from workshop.course.verdict import program, unexpected
from workshop.course.watchdog import Watchdog
from workshop.lab import histories
from workshop.lab.scenarios import SCENARIOS, judge, open_shop

NAMES = [scenario.name for scenario in SCENARIOS]


def explore_shop(
    faults: int = 1,
    stage: Stage | None = None,
    jobs: int = 1,
    names: Sequence[str] = (),
    sample: int | None = None,
    seed: int = 0,
    progress: sagalab.Progress = lambda done, more: None,
    compact: bool = False,
) -> Findings:
    """One job explores this process's stage. More are new processes, which switch to `stage`."""
    if stage and jobs == 1:
        stage.activate()
    chosen = [scenario for scenario in SCENARIOS if scenario.name in (names or NAMES)]
    search = Search(partial(open_shop, compact), judge, faults, sample, seed)
    report = sagalab.explore(search, chosen, progress, jobs, stage.activate if stage else None)
    report.complete &= len(chosen) == len(SCENARIOS)
    return report


@click.command()
@stage_options
@click.option("--faults", type=click.IntRange(0, 5), default=1, help="At most this many a run.")
@click.option(
    "--scenario",
    "names",
    type=click.Choice(NAMES, case_sensitive=False),
    multiple=True,
    help="Only this one. May be repeated.",
)
@click.option("--sample", type=click.IntRange(1), help="Only this many random walks a scenario.")
@click.option("--seed", default=0, help="Of the sample.")
@click.option("--jobs", type=click.IntRange(1), help="Processes to use. One a core by default.")
@click.option("--compact", is_flag=True, help="One worker serves all, and runs a chain in place.")
@click.option("--replay", metavar="SCHEDULE", help="Run one schedule, and tell its story.")
@click.option(
    "--svg",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the story in this new file.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def explore(
    stage: Stage | None,
    faults: int,
    names: Sequence[str],
    sample: int | None,
    seed: int,
    jobs: int | None,
    compact: bool,
    replay: str | None,
    svg: Path | None,
    as_json: bool,
) -> None:
    """Try every schedule of faults. Exit 1 if one of them does damage."""
    if stage and stage.lesson.branches_from and not _changes_the_shop(stage):
        name = stage.lesson.id
        raise click.UsageError(f"This elective is not the shop. `lesson check {name}` judges it.")
    if svg and (svg.exists() or not svg.parent.is_dir()):
        cause = "is there already" if svg.exists() else "is in a folder that does not exist"
        raise click.BadParameter(f"{svg} {cause}", param_hint="--svg")
    if faults > 2 and not sample and replay is None:
        raise click.UsageError("Every schedule of three faults would take days. Add --sample 500.")
    if stage and stage.name == "mine":
        _try_to_load(stage)
    if replay is not None:
        sys.exit(_tell(replay, svg, compact, as_json))
    with tqdm(total=0, unit=" first faults", ascii=True, leave=False, disable=None) as bar:

        def progress(done: int, more: int) -> None:
            bar.total = (bar.total or 0) + more
            bar.update(done)

        try:
            cores = jobs or os.cpu_count() or 1
            report = explore_shop(faults, stage, cores, names, sample, seed, progress, compact)
        except Unrepeatable as error:
            raise click.ClickException(str(error)) from None
    shortest = min(report.examples.values(), key=_simplicity, default=None)
    if as_json:
        click.echo(json.dumps(vars(report)))
        if shortest and svg:
            _tell(shortest, svg, compact, quiet=True)
    else:
        _summarise(report, faults, shortest, stage, svg, compact)
    sys.exit(1 if report.broken else 0)


def _simplicity(schedule: str) -> tuple[int, int]:
    return NAMES.index(schedule.partition("/")[0]), faults_in(schedule)


def _try_to_load(stage: Stage) -> None:
    """A learner's module can exit or loop as it is imported, before the lab can watch it."""

    def stuck(file: str | None, line: int) -> None:
        click.echo(f"Error: {file}, line {line}: this does not come to an end.", err=True)

    watchdog = Watchdog({str(file) for file in stage.swaps().values()}, stuck)
    watchdog.start()
    try:
        open_shop()
    except (Exception, SystemExit) as error:
        calls = traceback.extract_tb(error.__traceback__)
        own = traceback.format_list([each for each in calls if each.filename in watchdog.files])
        told = "".join([*own, *traceback.format_exception_only(error)]).rstrip()
        raise click.ClickException(f"Your shop cannot start.\n{told}") from None
    finally:
        watchdog.over.set()


def _changes_the_shop(stage: Stage) -> bool:
    own = (path for path, file in stage.swaps().items() if stage.lesson.folder in file.parents)
    return any(path.startswith("app/") for path in own)


def _summarise(
    report: Findings,
    faults: int,
    shortest: str | None,
    stage: Stage | None,
    svg: Path | None,
    compact: bool,
) -> None:
    extent = "complete" if report.complete else "partial"
    most = f"up to {faults} fault{'s' * (faults != 1)}"
    click.echo(f"{report.schedules:,} schedules with {most}: {report.broken:,} broken ({extent}).")
    if report.left_out:
        click.echo(f"Left out, since this stage cannot run it: {', '.join(report.left_out)}.")
    if not shortest:
        return
    click.echo()
    for kind, times in report.damage.most_common():
        click.echo(f"{times:>7,}  {kind:18} {report.examples[kind]}")
    click.echo()
    _tell(shortest, svg, compact)
    where = f" --lesson {stage.lesson.short} --stage {stage.name}" if stage else ""
    where += " --compact" * compact
    click.echo("\nReplay it, or any schedule above, and draw it:")
    click.echo(f"  {program()} explore{where} --replay {shortest} --svg {_free_name()}")


def _tell(
    text: str, svg: Path | None, compact: bool, as_json: bool = False, quiet: bool = False
) -> int:
    """Replay one schedule. The result is the exit code."""
    try:
        scenario, schedule = histories.read(text)
        with sagalab.quietly(), open_shop(compact) as shop:
            run = sagalab.replay(shop, scenario, schedule, histories.audit_for(scenario))
    except sagalab.BadSchedule as error:
        raise click.BadParameter(str(error), param_hint="--replay") from None
    story = shop.history.story()
    # A history has its faults in its name, so "no fault" would not be true of it.
    title = scenario.name if histories.events_of(scenario) and not schedule else run.title
    if as_json:
        damage = {each.kind: 1 for each in run.damage}
        counts = {"schedules": 1, "broken": int(bool(damage)), "complete": False}
        told = {"story": story, "verdict": run.verdict, "traceback": traceback_of(run.errors)}
        click.echo(json.dumps(counts | {"damage": damage} | told))
    elif not quiet:
        click.echo(f"{title}\n{story}\n\n  {run.verdict}")
        if raised := traceback_of(run.errors):
            click.echo(f"\n{unexpected(raised)}")
    if svg:
        drawing = shop.history.svg(title, run.verdict if run.damage else "")
        svg.write_text(drawing, encoding="utf-8")
    return int(bool(run.damage))


def _free_name() -> str:
    names = (f"broken{f'-{number}' * (number > 1)}.svg" for number in count(1))
    return next(name for name in names if not Path(name).exists())
