"""`flask --app app reconcile`."""

import json
from dataclasses import asdict

import click
from flask.cli import with_appcontext

from app.audit.command import explaining_outages
from app.reconcile import WrongAccount
from app.reconcile import reconcile as run
from app.reconcile.report import Reconciliation


@click.command()
@click.option("--apply", is_flag=True, help="Make the mends. Without this, nothing is changed.")
@click.option("--json", "as_json", is_flag=True, help="Print the plan as JSON.")
@with_appcontext
def reconcile(apply: bool, as_json: bool) -> None:
    """Mend the books where that is certain, and list the rest. Exit 1 if anything is left."""
    try:
        with explaining_outages():
            result = run(apply)
    except WrongAccount as error:
        raise click.UsageError(f"The provider's account is not the shop's: {error}.") from None
    if as_json:
        click.echo(json.dumps({"nothing_left": result.nothing_left, **asdict(result)}))
    else:
        _tell(result)
    raise SystemExit(0 if result.nothing_left else 1)


def _tell(result: Reconciliation) -> None:
    for item in result.items:
        click.echo(item.subject)
        for text in item.found:
            click.echo(f"  found:   {text}")
        for mend in item.mends:
            click.echo(f"  {'mended:' if result.applied else 'to mend:':8} {mend}")
        if item.decision:
            click.echo(f"  decide:  {item.decision}")
    mended = "mended" if result.applied else "to mend with --apply"
    counts = f"{len(result.mended):,} {mended}, and {len(result.undecided):,} for a person"
    click.echo(f"Checked {result.orders:,} orders: {counts}.")
    if result.unfinished:
        click.echo(f"{result.unfinished:,} were overdue. The workers finish those by themselves.")
    if result.elsewhere:
        click.echo(f"Not checked: the money of {result.elsewhere:,} paid through another account.")
