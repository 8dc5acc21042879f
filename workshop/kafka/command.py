"""`sagashop kafka`: PostgreSQL, Kafka and Debezium, and then `up` on top of them."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import click
from tqdm import tqdm

from workshop.course import stages
from workshop.course.catalogue import CourseError
from workshop.kafka import install
from workshop.kafka.servers import Debezium, Kafka
from workshop.servers import NotInstalled, Postgres
from workshop.stack import claims, settings
from workshop.stack.command import up
from workshop.stack.terminal import say

DATABASES = ("orders", "inventory", "payments", "sandbox")


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
def kafka(port: int) -> None:
    """Run the shop with Debezium and Kafka in place of its relay. Its data ends with it."""
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # so that the servers are stopped
        signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    port = claims.available(port)
    try:
        postgres, broker = Postgres(wal_level="logical"), announced_kafka()
    except NotInstalled as why:
        raise CourseError(f"{why}.") from None
    with ExitStack() as running:
        say("Starting PostgreSQL...")
        running.enter_context(postgres)
        values = {f"{name.upper()}_DB_URL": postgres.create_database(name) for name in DATABASES}
        os.environ.update(settings.as_variables(values))
        migrate = stages.python("-m", "workshop", "migrate")
        if subprocess.call(migrate, env=stages.environment(None), stdout=subprocess.DEVNULL):
            raise SystemExit(2)  # it has said why
        say(f"  The orders database is at {values['ORDERS_DB_URL']}")

        say("Starting Kafka...")
        running.enter_context(broker)
        os.environ.update(settings.as_variables({"KAFKA_SERVERS": broker.address}))
        say(f"  It is at {broker.address}, and logs to {broker.log}")

        say("Starting Kafka Connect, with Debezium...")
        connect = running.enter_context(Debezium(broker, values["ORDERS_DB_URL"]))
        say(f"  It is at {connect.url}/connectors?expand=status, and logs to {connect.log}\n")

        click.get_current_context().invoke(up, port=port, data=postgres.folder / "shop")


def announced_kafka() -> Kafka:
    """A broker that has yet to start. If its jars must be fetched, the user sees that happen."""
    install.require_java()
    install.require_client()
    if not install.JARS.is_dir():
        say(f"Fetching Kafka and Debezium, about 60 MB, into {install.JARS}...")
        with tqdm(bar_format="  {n} files so far, {elapsed}", leave=False, disable=None) as bar:
            install.require_jars(show=bar.update)
    return Kafka()
