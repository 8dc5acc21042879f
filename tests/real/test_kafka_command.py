"""`sagashop kafka`, as a user runs it."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
import requests

from tests.real.conftest import installed
from tests.real.shop import Process, clean_environment
from workshop.kafka import install
from workshop.kafka.servers import Kafka
from workshop.servers import HOST, NotInstalled, Postgres, free_port, wait_until

COMMAND = [sys.executable, "-m", "workshop", "kafka"]


@pytest.mark.slow
def test_it_sells_through_kafka_on_loopback_and_leaves_nothing_behind(tmp_path):
    installed(Kafka), installed(Postgres)
    port, log = free_port(), tmp_path / "output"
    command = Process([*COMMAND, f"--port={port}"], clean_environment(), log)
    command.start()
    try:
        wait_until(lambda: "is open" in log.read_text() or not command.alive, "the shop", 300)
        assert command.alive, log.read_text()
        family = psutil.Process(command.popen.pid).children(recursive=True)
        addresses = set()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                addresses |= {each.laddr.ip for each in process.net_connections()}
        with requests.Session() as http:
            http.trust_env = False  # no proxy
            url, items = f"http://{HOST}:{port}/api/orders", [{"sku": "MUG", "quantity": 1}]
            body = {"email": "a@example.com", "items": items, "payment_method": "pm_card_visa"}
            order = http.post(url, json=body, headers={"Idempotency-Key": "k"}).json()["id"]
            wait_until(lambda: http.get(f"{url}/{order}").json()["status"] == "confirmed", "a sale")

        from workshop.kafka.topics import records  # its library may be missing

        broker = re.search(r"Kafka\.\.\.\s+It is at (\S+),", log.read_text())[1]
        assert records(broker, "outbox.event.order")[0].key() == order.encode()
        command.popen.send_signal(signal.SIGTERM)
        assert command.popen.wait(90) == 0
        assert psutil.wait_procs(family, timeout=30)[1] == []
    finally:
        command.kill()

    assert addresses == {HOST}
    assert not any(map(os.path.exists, re.findall(r"logs to (\S+)", log.read_text())))


def test_without_java_it_says_what_to_install(tmp_path):
    postgres = installed(Postgres).program.resolve().parent
    environment = clean_environment() | {"PATH": str(postgres)}

    done = subprocess.run([*COMMAND, "--port=0"], env=environment, capture_output=True, text=True)

    assert done.returncode == 2
    assert "java was not found: install Java 17 or later" in done.stderr


@pytest.fixture
def only_program(tmp_path, monkeypatch):
    """Empties the PATH and forgets the jars. It can then add a script under a program's name."""
    if os.name != "posix":
        pytest.skip("the stand-in programs are shell scripts")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(install, "JARS", tmp_path / "jars")

    def add(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return add


@pytest.mark.parametrize("said", ['java version "1.8.0_401"', "Unable to locate a Java Runtime."])
def test_a_java_that_is_too_old_or_only_a_stub_is_named(only_program, said):
    only_program("java", f"echo '{said}' >&2")

    with pytest.raises(NotInstalled, match="install Java 17 or later"):
        install.require_java()


def test_without_maven_it_says_what_to_install(only_program):
    with pytest.raises(NotInstalled, match="mvn was not found: install Maven"):
        install.require_jars()


def test_a_fetch_that_fails_gives_its_cause_and_is_tried_again_next_time(only_program):
    only_program("mvn", "/bin/mkdir jars; echo '[ERROR] No route to host'; exit 1")
    with pytest.raises(NotInstalled, match="No route to host"):
        install.require_jars()

    only_program("mvn", "/bin/mkdir jars; echo 'Downloaded from here: a.jar'")
    shown = []
    install.require_jars(lambda: shown.append("a file"))

    assert (shown, install.JARS.is_dir()) == (["a file"], True)
