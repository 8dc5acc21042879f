"""`python -m benchmarks [PART]...`"""

import json
import signal
import sys
import time
from dataclasses import asdict
from importlib.util import find_spec

import click

from benchmarks import aged, backlog, learner, overload, own_app, provider, relays, report, rivals
from benchmarks.figures import TINY, Figures, Sizes
from benchmarks.shop import Broken
from workshop.servers import NotInstalled, Postgres

PARTS = {
    "rivals": rivals,
    "overload": overload,
    "aged": aged,
    "backlog": backlog,
    "provider": provider,
    "relays": relays,
    "learner": learner,
    "own_app": own_app,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS), case_sensitive=False))
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--write", is_flag=True, help="Put the figures into docs/performance.md.")
@click.option("--tiny", is_flag=True, help="Only check that it runs. The figures mean nothing.")
@click.option("--rounds", type=click.IntRange(1), default=Sizes.rounds, show_default=True)
def main(parts: tuple[str, ...], as_json: bool, write: bool, tiny: bool, rounds: int) -> None:
    """Measure the saga on a PostgreSQL and a Redis of its own. Every part runs unless some are
    named. Exit 1 if an order ends wrongly or the books do not balance."""
    if write and tiny:
        raise click.UsageError("--tiny gives no figures that are fit for --write.")
    if not (find_spec("dbos") and find_spec("matplotlib")):
        raise click.ClickException('install the extra first: pip install -e ".[benchmarks]"')
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the servers are stopped
    sizes = TINY if tiny else Sizes(rounds=rounds)
    everything: Figures = {}
    for part in dict.fromkeys(parts or PARTS):
        figures = _measure(part, sizes)
        everything |= figures
        if write:
            report.write(part, figures)
        if not as_json:
            click.echo(f"## {part}\n\n{report.section(part, figures)}\n")
            click.echo("".join(f"{line}\n" for line in report.verdicts(figures)))
    if as_json:
        click.echo(json.dumps(everything | {"sizes": asdict(sizes)}, indent=2))


def _measure(part: str, sizes: Sizes) -> Figures:
    click.echo(f"Measuring {part} ...", err=True)
    started = time.monotonic()
    try:
        its_own = getattr(PARTS[part], "POSTGRES", {})
        with Postgres(max_connections=500, max_wal_size="8GB", **its_own) as postgres:
            figures: Figures = PARTS[part].measure(postgres, sizes)
            machine = report.machine(postgres)
    except (NotInstalled, Broken) as error:
        raise click.ClickException(str(error)) from None
    return figures | {"machine": machine, f"{part}_took_s": time.monotonic() - started}


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
