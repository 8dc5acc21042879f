"""The `sagashop` command.

Each subcommand is imported only when it is called, because a lesson's stage must be chosen before
anything imports the app.
"""

import io
import sys
from pkgutil import resolve_name
from typing import Any

import click

from workshop.course.catalogue import CourseError

COMMANDS = {
    "up": ("workshop.stack.command:up", "Run the shop: web, worker, beat and broker."),
    "kafka": ("workshop.kafka.command:kafka", "Run the shop with Kafka and Debezium. Needs Java."),
    "lesson": ("workshop.course.commands:lesson", "Take the course: list, start, check, hint..."),
    "explore": ("workshop.course.explore:explore", "Try every fault at every point."),
    "test": ("workshop.course.suite:test", "Run the tests. Takes pytest's arguments."),
    "migrate": ("workshop.course.app_commands:migrate", "Create or upgrade the databases."),
    "audit": ("workshop.course.app_commands:audit", "Check that the books balance."),
    "reconcile": ("workshop.course.app_commands:reconcile", "Mend the books after a restore."),
    "doctor": ("workshop.stack.doctor:doctor", "Check that this computer can run the course."),
}


class WrongCall(click.ClickException):
    exit_code = 2


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(COMMANDS[cmd_name][0]) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CourseError as error:
            raise WrongCall(str(error)) from None
        except SystemExit as stop:
            if isinstance(stop.code, str):  # a wrong setting
                raise WrongCall(stop.code) from None
            raise


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Saga Shop: a course on distributed transactions, and the checkout that it builds."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a learner's text may not fit the code page
        sys.stdout.reconfigure(errors="backslashreplace")
