"""The app's own commands, offered without `flask --app app`."""

import click
from flask.cli import ScriptInfo

from app import create_app
from app.reconcile import command as reconciling
from app.startup.commands import blueprint


def _with_app(command: click.Command) -> click.Command:
    return click.Command(
        command.name,
        context_settings={"obj": ScriptInfo(create_app=create_app, set_debug_flag=False)},
        callback=command.callback,
        params=command.params,
        help=command.help,
    )


migrate = _with_app(blueprint.cli.commands["migrate"])
audit = _with_app(blueprint.cli.commands["audit"])
reconcile = _with_app(reconciling.reconcile)
