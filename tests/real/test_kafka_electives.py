"""The parts of two electives that need a real Kafka, and that `lesson check` leaves out."""

import re
import subprocess
from importlib.util import find_spec

import pytest

from tests.real.conftest import installed
from workshop.course.catalogue import find
from workshop.course.runs import run_tests
from workshop.course.stages import Stage, environment, python
from workshop.kafka.servers import Kafka
from workshop.needs import missing
from workshop.servers import Postgres

pytestmark = pytest.mark.slow


def test_choreography_runs_on_a_real_broker():
    installed(Kafka)
    lesson = find("choreography")

    run = run_tests(Stage(lesson, "after"), [lesson.folder / "further/test_over_kafka.py"])

    assert run.green, run.output
    assert not run.skipped


def test_neither_the_solved_reader_nor_debezium_loses_a_row_in_any_crash(tmp_path):
    installed(Kafka), installed(Postgres)
    if not find_spec("psycopg2"):
        missing("psycopg2-binary is not installed: pip install -r requirements-dev.txt")
    command = python("-m", "lessons.electives.change_data_capture.debezium", "--stage=after")

    done = subprocess.run(command, cwd=tmp_path, env=environment(None), capture_output=True)

    said = done.stdout.decode()
    assert done.returncode == 0, said + done.stderr.decode()
    reader, debezium = (re.findall(rf"{who} +published (.*)", said) for who in ("reader", "ezium"))
    assert reader == ["Ann", "Bob, Bob, Cy", "Di, Ed", "Flo, Flo"]
    without_repeats = [list(dict.fromkeys(names.split(", "))) for names in debezium]
    assert without_repeats == [["Ann"], ["Bob", "Cy"], ["Di", "Ed"], ["Flo"]]
