"""Throw-away Kafka and Kafka Connect servers, which can be made to fail as the others can."""

import json
import os
import socket
import subprocess
from collections.abc import Mapping
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from uuid import uuid4

import psycopg
from sqlalchemy import make_url

from workshop.kafka import install
from workshop.servers import HOST, PATIENCE_S, Server, free_port

DEPLOY = Path(__file__).parents[2] / "deploy" / "kafka"
if not DEPLOY.is_dir():  # the wheel has its own copy
    DEPLOY = Path(__file__).with_name("deploy")
CONNECTOR = DEPLOY / "outbox-connector.json"
NAME, SLOT = "sagashop-outbox", "sagashop_outbox"

# These servers are small and short-lived, so a quick start matters more than top speed.
JVM = "-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"


class JavaServer(Server):
    """`settings` are the server's own, with `_` for each dot, as in `num_partitions=3`."""

    PROGRAM = "java"
    HOW_TO_GET_IT = install.GET_JAVA
    STARTS_WITHIN_S = 180

    def __init__(self, **settings: object) -> None:
        install.require_java()
        install.require_client()
        install.require_jars()
        super().__init__(**settings)

    def _java(self, main_class: str, *arguments: str) -> list[str]:
        properties = "-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={self.folder}"
        class_path = f"--class-path={install.JARS / '*'}"
        return [str(self.program), *JVM, *properties, class_path, main_class, *arguments]

    def _write_properties(self, ours: Mapping[str, object], base: str = "") -> None:
        """Of two lines for one setting, the later one counts."""
        theirs = {name.replace("_", "."): value for name, value in self.settings.items()}
        lines = "".join(f"{name}={value}\n" for name, value in {**ours, **theirs}.items())
        (self.folder / "server.properties").write_text(base + lines)


class Kafka(JavaServer):
    """One node, which is both the broker and its controller."""

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    def _prepare(self) -> None:
        controller = f"{HOST}:{free_port()}"
        self._write_properties(
            {
                "node.id": 1,
                "process.roles": "broker,controller",
                "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
                "controller.listener.names": "CONTROLLER",
                "controller.quorum.voters": f"1@{controller}",
                "log.dirs": "data",
                "auto.create.topics.enable": "false",
                "offsets.topic.replication.factor": 1,
                "offsets.topic.num.partitions": 1,
                "group.initial.rebalance.delay.ms": 0,
                "broker.heartbeat.interval.ms": 500,
                "broker.session.timeout.ms": 4000,  # after a crash, it waits this long to rejoin
                "log.cleaner.dedupe.buffer.size": 2**21,  # the default takes 128 MB of the heap
            }
        )
        arguments = "format", "--config=server.properties", f"--cluster-id={uuid4().hex[:22]}"
        command = self._java("kafka.tools.StorageTool", *arguments)
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"Kafka could not format its folder:\n{done.stdout}{done.stderr}")

    def _command(self) -> list[str]:
        return self._java("kafka.Kafka", "server.properties")

    def _answers(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


class Debezium(JavaServer):
    """Kafka Connect with the two files in deploy/kafka. The outbox table must exist already."""

    def __init__(self, kafka: Kafka, orders_url: str, **settings: object) -> None:
        super().__init__(**settings)
        self.kafka, self.orders_url = kafka, orders_url

    @property
    def url(self) -> str:
        """Connect's REST API."""
        return f"http://{HOST}:{self.port}"

    def failure(self) -> str | None:
        """Why the connector has given up, if it has. Connect itself goes on running."""
        with suppress(OSError), closing(HTTPConnection(HOST, self.port, PATIENCE_S)) as api:
            api.request("GET", f"/connectors/{NAME}/status")
            if (reply := api.getresponse()).status == HTTPStatus.OK:
                status = json.load(reply)
                parts = status["connector"], *status["tasks"]
                return next((part["trace"] for part in parts if "trace" in part), None)
        return None

    def _prepare(self) -> None:
        here = {
            "bootstrap.servers": self.kafka.address,
            "listeners": self.url,
            "plugin.path": "plugins",  # empty, since Debezium is on the class path
            "offset.storage.file.filename": "connect.offsets",
        }
        (self.folder / "plugins").mkdir()
        self._write_properties(here, base=(DEPLOY / "connect.properties").read_text())

    def _command(self) -> list[str]:
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        return self._java(main, "server.properties", str(CONNECTOR))

    def _spawn(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        url = make_url(self.orders_url)
        parts = {"HOST": url.host or HOST, "PORT": url.port or 5432, "NAME": url.database}
        parts |= {"USER": url.username, "PASSWORD": url.password or ""}
        ours = {f"ORDERS_DB_{name}": str(value) for name, value in parts.items()}
        return super()._spawn(command, env=os.environ | ours, **options)

    def _answers(self) -> bool:
        """Connect itself answers long before its connector streams."""
        if cause := self.failure():
            raise RuntimeError(f"Debezium stopped:\n{cause}")
        streaming = """
            SELECT 1 FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
            WHERE slot_name = %s AND database = current_database() AND state = 'streaming'
        """
        with psycopg.connect(self.orders_url) as connection:
            return bool(connection.execute(streaming, [SLOT]).fetchone())
