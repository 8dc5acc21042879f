"""docker-compose.yml and the Dockerfile, as far as they can be tried with no Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from secrets import token_hex

import psycopg
import pytest
from aiosmtpd.controller import Controller

from tests.real.shop import ROOT, Shop, clean_environment
from workshop.kafka.install import POM
from workshop.kafka.servers import CONNECTOR
from workshop.needs import missing, program
from workshop.servers import HOST, free_port

SECRETS = {
    name: token_hex(32)
    for name in ("POSTGRES_PASSWORD", "SAGASHOP_SECRET_KEY", "SAGASHOP_OPS_TOKEN")
}
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def compose_config(secrets):
    compose = program("docker-compose", "install conda-forge's docker-compose")
    files = f"--file={ROOT / 'docker-compose.yml'}", f"--env-file={os.devnull}"
    environment = {k: v for k, v in clean_environment().items() if k not in SECRETS} | secrets
    command = [compose, *files, "--profile=*", "config", "--format=json"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def loaded(secrets):
    result = compose_config(secrets)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("left_out", SECRETS)
def test_no_secret_has_a_default(left_out):
    result = compose_config({name: value for name, value in SECRETS.items() if name != left_out})

    assert result.returncode != 0
    assert left_out in result.stderr


def test_images_are_pinned_ports_are_on_loopback_and_the_shop_is_not_root():
    services = loaded(SECRETS)["services"].values()

    images = [each["image"] for each in services if "build" not in each]
    images += re.findall(r"^FROM (\S+)", DOCKERFILE, re.MULTILINE)
    assert [image for image in images if not re.search(r":v?\d+\.\d+", image)] == []
    assert {port["host_ip"] for each in services for port in each.get("ports", ())} == {HOST}
    assert re.search(r"^USER [1-9]", DOCKERFILE, re.MULTILINE)


def test_the_kafka_profile_has_the_files_and_versions_that_the_tests_run():
    services = loaded(SECRETS | {"KAFKA_SERVERS": "kafka:29092"})["services"]
    connect, forwarder = services["connect"], services["forwarder"]
    [mount] = [each for each in connect["volumes"] if each["type"] == "bind"]
    worker, connector = (
        Path(file.replace(mount["target"], mount["source"])) for file in connect["command"]
    )
    versions = dict(re.findall(r"<(\w+)\.version>(.*?)<", POM.read_text()))
    servers = forwarder["environment"]["SAGASHOP_KAFKA_SERVERS"]

    assert connector == CONNECTOR
    assert set(re.findall(r"\{env:(\w+)", connector.read_text())) == set(connect["environment"])
    assert f"bootstrap.servers={servers}\n" in worker.read_text()
    assert servers in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert services["kafka"]["image"].endswith(f":{versions['kafka']}")
    assert connect["image"].endswith(f":{versions['debezium']}")
    pins = (ROOT / "requirements-dev.txt").read_text().splitlines()
    assert forwarder["build"]["args"]["KAFKA_CLIENT"] in pins


class Catcher:
    def __init__(self):
        self.mails = SimpleQueue()

    async def handle_DATA(self, server, session, envelope):
        self.mails.put(envelope.content.decode())
        return "250 OK"


@pytest.fixture
def mail():
    server = Controller(Catcher(), hostname=HOST, port=free_port(), ready_timeout=90)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def image(tmp_path):
    """Only the Dockerfile's folders and libraries, so a need for the course's would show."""
    if not find_spec("uv"):
        missing("uv is not installed: pip install -r requirements-dev.txt")
    uv, venv = [sys.executable, "-m", "uv", "--quiet"], tmp_path / "image/venv"
    libraries = ROOT / re.search(r"^COPY (\S+\.txt) ", DOCKERFILE, re.MULTILINE)[1]
    subprocess.run([*uv, "venv", "--python", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "install", "-p", venv, "-r", libraries], check=True)
    for folder in re.findall(r"^COPY (\w+) ", DOCKERFILE, re.MULTILINE):
        shutil.copytree(ROOT / folder, tmp_path / "image" / folder)
    return tmp_path / "image"


@pytest.mark.slow
def test_its_commands_and_environment_make_a_shop_that_sells(
    postgres, redis, mail, image, tmp_path
):
    config, port = loaded(SECRETS | {"POSTGRES_PASSWORD": postgres.password}), free_port()
    moved = {  # all that differs from the containers
        "postgres:5432": f"{HOST}:{postgres.port}",
        "redis:6379": f"{HOST}:{redis.port}",
        "mail:1025": f"{HOST}:{mail.port}",
        "0.0.0.0:8000": f"{HOST}:{port}",
        "127.0.0.1:8000": f"{HOST}:{port}",
    }

    def here(text):
        return re.sub("|".join(map(re.escape, moved)), lambda found: moved[found[0]], text)

    def environment_of(service):
        path = os.pathsep.join([str(image / "venv/bin"), os.environ["PATH"]])
        theirs = {name: here(value) for name, value in service["environment"].items()}
        return {"PATH": path, "PYTHONPATH": str(image), "HOME": str(tmp_path)} | theirs

    def run(service, command):
        options = {"env": environment_of(service), "cwd": tmp_path, "capture_output": True}
        return subprocess.run([*map(here, command)], text=True, **options)

    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        for statement in config["configs"]["databases"]["content"].splitlines():
            connection.execute(statement)
    ours = {name: each for name, each in config["services"].items() if "build" in each}
    del ours["forwarder"]  # of the profile `kafka`
    web, migrate = ours["web"], ours.pop("migrate")
    migrated = run(migrate, migrate["command"])
    assert migrated.returncode == 0, migrated.stderr

    image_command = json.loads(re.search(r"^CMD (.*)", DOCKERFILE, re.MULTILINE)[1])
    urls = {
        name.removeprefix("SAGASHOP_").lower(): value
        for name, value in environment_of(web).items()
        if name.endswith("_URL")
    }
    with Shop(tmp_path, **urls) as shop:
        shop.port = port
        for name, service in ours.items():
            command = service.get("command") or image_command
            shop.run(name, [*map(here, command)], environment_of(service))
        shop.wait_for(shop.serves, "the web server")
        assert run(web, web["healthcheck"]["test"][1:]).returncode == 0
        token = {"Authorization": f"Bearer {SECRETS['SAGASHOP_OPS_TOKEN']}"}
        mug = {"sku": "MUG", "name": "Mug", "price_cents": 1800, "quantity": 10}
        assert shop.http("POST", "/api/ops/products", json=mug, headers=token).status_code == 201

        order = shop.buy("MUG")

        assert shop.outcome(order) == "confirmed"
        assert order in mail.handler.mails.get(timeout=90)
        assert "Mug" in shop.http("GET", "/").text
        shop.sql("orders", "UPDATE outbox SET sent_at = NULL")
        unsent = "SELECT id FROM outbox WHERE sent_at IS NULL"
        shop.wait_for(lambda: not shop.sql("orders", unsent), "beat to start the relay")
        shop.assert_books_balance()
