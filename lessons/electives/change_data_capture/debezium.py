"""`python -m lessons.electives.change_data_capture.debezium`"""

import sys
from importlib.util import find_spec

import click

from lessons.electives.extra import how_to_get
from lessons.electives.postgres import databases_or_exit
from workshop.course import stages
from workshop.course.catalogue import CourseError
from workshop.kafka.command import announced_kafka
from workshop.servers import NotInstalled


@click.command()
@click.option(
    "--stage",
    type=click.Choice(stages.STAGES, case_sensitive=False),
    default="mine",
    help="The starter, the solution, or your copy in work/ (the default).",
)
def main(stage: str) -> None:
    """Put the reader and Debezium through the same crashes. Exit 1 if either loses a row."""
    try:
        stages.activate("change_data_capture", stage)
        if not find_spec("psycopg2"):
            raise NotInstalled(how_to_get("psycopg2-binary"))
        kafka = announced_kafka()
    except (CourseError, NotInstalled) as why:
        click.echo(why, err=True)
        sys.exit(2)
    from lessons.electives.change_data_capture.crashes import side_by_side

    click.echo("Starting PostgreSQL, Kafka and Debezium. This takes about a minute.", err=True)
    any_lost = False
    with databases_or_exit("orders", wal_level="logical") as urls, kafka:
        for crash, committed, published in side_by_side(urls, kafka):
            click.echo(f"\n{crash}")
            for relay, names in published.items():
                lost = [f"  ** {name} is lost **" for name in committed if name not in names]
                click.echo(
                    f"  {relay:<12} published {', '.join(names) or 'nothing'}{''.join(lost)}"
                )
                any_lost |= bool(lost)
    sys.exit(any_lost)


if __name__ == "__main__":
    main()
