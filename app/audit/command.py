"""`flask --app app audit`, and what it shares with `reconcile`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime

import click
from flask.cli import with_appcontext

from app.audit import audit as run_audit
from app.web.outages import DATABASE_ERRORS
from steps.provider import Rejected, Unclear


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@click.option("--since", type=click.DateTime(), help="Only orders placed since this local time.")
@with_appcontext
def audit(as_json: bool, since: datetime | None) -> None:
    """Compare the databases with the provider's ledger. Exit 1 unless the books balance."""
    with explaining_outages():
        report = run_audit(since=since and since.astimezone())
    if as_json:
        click.echo(json.dumps({"balanced": report.balanced, **asdict(report)}))
    elif report.balanced:
        left_out = "" if report.complete else " Older ones, and the sums of the stock, were not."
        click.echo(f"The books balance: {report.orders:,} orders checked.{left_out}")
    elif report.findings:
        click.echo("The books do not balance:")
        for finding in report.findings:
            click.echo(f"  {finding.text}")
    if report.elsewhere and not as_json:
        click.echo(
            f"Not checked: the money of {report.elsewhere:,} paid through another account. "
            "Check SAGASHOP_STRIPE_KEY. If the shop has changed accounts, give that day as --since."
        )
    raise SystemExit(0 if report.balanced else 1)


@contextmanager
def explaining_outages() -> Iterator[None]:
    try:
        yield
    except (*DATABASE_ERRORS, OSError):
        advice = "check the settings, and run `migrate` if the shop is new"
        raise click.UsageError(f"A database cannot be read: {advice}.") from None
    except (Unclear, Rejected) as error:
        raise click.UsageError(f"The payment provider cannot be read: {error}") from None
