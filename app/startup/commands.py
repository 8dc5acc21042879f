"""Commands of the deployed app: `flask --app app migrate`, and so on."""

import click
from flask import Blueprint
from sqlalchemy import create_engine

from app import migrate as schema
from app.audit.command import audit

blueprint = Blueprint("commands", __name__, cli_group=None)
blueprint.cli.add_command(audit)


@blueprint.cli.command()
def migrate() -> None:
    """Create or upgrade the databases."""
    schema.migrate()
    click.echo("The databases are up to date.")


@blueprint.cli.command()
@click.argument("service", type=click.Choice([each.name for each in schema.DATABASES]))
@click.argument("message")
def revise(service: str, message: str) -> None:
    """Draft a migration from a change to one service's models."""
    from alembic import command

    database = next(each for each in schema.DATABASES if each.name == service)
    scratch = create_engine("sqlite://")  # so the draft depends on no real database's state
    with scratch.begin() as connection:
        config = schema.alembic_config(database, connection)
        command.upgrade(config, "head")
        command.revision(config, message, autogenerate=True)
    scratch.dispose()
