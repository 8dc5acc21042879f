"""`sagashop up`: the whole shop in one terminal."""

import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from workshop import flags
from workshop.course import stages
from workshop.course.catalogue import CourseError
from workshop.course.options import stage_options
from workshop.course.stages import Stage
from workshop.flags import Flags
from workshop.orphans import end_with
from workshop.stack import claims, settings
from workshop.stack.bootstrap import LAUNCHER_PID
from workshop.stack.broker import Broker
from workshop.stack.supervisor import CouldNotStart, Supervisor
from workshop.stack.terminal import say

TICK_S = 0.05
BANNER = """\
Saga Shop is open{at_stage}.

  Shop        {url}/
  Lessons     {url}/lessons
  Fault lab   {url}/lab
  Operations  {url}/ops
  Its token   {token}

Data and logs are in the folder {folder}
Ctrl-C stops it all."""


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 picks a free one.",
)
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where the databases and logs are kept.  [default: instance]",
)
@stage_options
def up(port: int, data: Path | None, stage: Stage | None) -> None:
    """Run the shop on this computer: web server, worker, beat and broker."""
    if launcher := os.environ.get(LAUNCHER_PID):
        end_with(int(launcher))
    stopping = _on_ctrl_c()
    chosen = settings.chosen()
    if "STRIPE_KEY" in chosen and stage and stage.source("steps/charging.py"):
        raise CourseError(f"Stage {stage} needs the sandbox, so unset SAGASHOP_STRIPE_KEY.")
    home = (data or Path(chosen.get("DATA_DIR", "instance"))).expanduser()
    folder = home / stage.slug if stage else home
    with claims.data_folder(folder):
        # Browsers share cookies between ports, so the stages share their secrets.
        values = settings.DEFAULTS | settings.kept_secrets(home) | chosen
        supervisor = _assemble(claims.available(port), folder, values, stage)
        banner = BANNER.format(
            at_stage=f", at stage {stage}" if stage else "",
            url=f"http://{claims.HOST}:{supervisor.port}",
            token="the one that you set" if "OPS_TOKEN" in chosen else values["OPS_TOKEN"],
            folder=folder,
        )
        try:
            _serve(supervisor, stage, banner, stopping)
        finally:
            supervisor.kill_all()
    say("Saga Shop is closed.")


def _on_ctrl_c() -> threading.Event:
    stopping = threading.Event()
    for name in {"SIGINT", "SIGTERM", "SIGBREAK"} & set(dir(signal)):  # the last is Windows's
        signal.signal(getattr(signal, name), lambda *_: stopping.set())
    return stopping


def _assemble(port: int, folder: Path, values: dict[str, str], stage: Stage | None) -> Supervisor:
    switches = Flags.fresh(folder.resolve() / "up.flags")
    values = values | {"DATA_DIR": str(folder.resolve())}
    broker = None if "BROKER_URL" in values else Broker()
    if broker:
        values["BROKER_URL"] = broker.url
        switches.hoist(flags.OWN_BROKER)
    own = {flags.VARIABLE: str(switches.folder), "PYTHONIOENCODING": "ascii:backslashreplace"}
    environment = stages.environment(stage) | settings.as_variables(values) | own
    return Supervisor(port, environment, switches, broker)


def _serve(
    supervisor: Supervisor, stage: Stage | None, banner: str, stopping: threading.Event
) -> None:
    """Starts again each time that the learner saves a file."""
    while not stopping.is_set():
        code, broken, announced = _learners_code(stage), False, False
        while not stopping.is_set() and _learners_code(stage) == code:
            broken = broken or not _tend(supervisor, stage)
            if supervisor.ready and not announced:
                say(banner)
                announced, banner = True, "The shop is running your latest edit."
            time.sleep(TICK_S)
        supervisor.kill_all()
        supervisor.flags.lower(flags.MISTAKE)


def _tend(supervisor: Supervisor, stage: Stage | None) -> bool:
    try:
        supervisor.tend()
    except CouldNotStart:
        if not (stage and _is_mine(stage)):
            raise SystemExit(2) from None
        supervisor.serve_only_lessons(replace(stage, name="before"))
        say("The shop could not start. It will try again when you next save your file.")
        say(f"You can still read the lesson at http://{claims.HOST}:{supervisor.port}/lessons")
        return False
    return True


def _learners_code(stage: Stage | None) -> dict[Path, bytes]:
    code = {}
    if stage and _is_mine(stage):
        for file in stages.modules_in(stage.work / stage.lesson.id).values():
            with suppress(OSError):  # an editor is replacing it
                code[file] = file.read_bytes()
    return code


def _is_mine(stage: Stage | None) -> bool:
    return stage is not None and stage.name == "mine"
