import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from benchmarks import report
from benchmarks.figures import interleaved, percentile_ms, ratio
from benchmarks.reads import scans
from benchmarks.shop import COMPACT, ROOT, WORKERS
from tests.real.conftest import installed
from workshop.kafka.servers import Kafka
from workshop.needs import missing, program
from workshop.servers import Postgres, Redis

BACKLOG = {
    "backlogs": [{"orders": 10, "per_s": 5.0, "worker_peak_mb": 150, "resent_messages": 0}],
    "long_vs_short_backlog": 0.8,
    "worker_peak_mb": 150,
    "machine": "a laptop",
    "backlog_took_s": 1,
}


@pytest.fixture
def page(tmp_path, monkeypatch):
    copy = tmp_path / "performance.md"
    copy.write_bytes(report.PAGE.read_bytes())
    monkeypatch.setattr(report, "PAGE", copy)
    return copy


def test_a_machine_that_drifts_between_rounds_does_not_move_a_ratio():
    assert ratio("x", [10, 80, 30], [20, 100, 10]) == {"x": 0.8, "x_range": [0.5, 3]}


def test_every_contender_gets_to_go_first():
    assert "".join(interleaved("abc", 3)) == "abc" + "bca" + "cab"


def test_a_percentile_is_a_wait_that_some_customer_had():
    waits = range(20, 0, -1)
    assert (percentile_ms(waits, 50), percentile_ms(waits, 95)) == (10_000, 19_000)


def test_rows_that_a_filter_threw_away_count_as_read():
    scan = {"Node Type": "Seq Scan", "Relation Name": "sagas", "Actual Rows": 1, "Actual Loops": 3}
    plan = {"Node Type": "Limit", "Plans": [scan | {"Rows Removed by Filter": 999}]}
    assert list(scans(plan)) == [("Seq Scan", "sagas", 3000)]


def test_a_missed_target_is_reported_as_missed():
    assert list(report.verdicts(BACKLOG)) == [
        "long_vs_short_backlog should be at least 0.8: met",
        "worker_peak_mb should be under 150: MISSED",
    ]


def test_writing_one_part_leaves_the_rest_of_the_page_alone(page):
    before = page.read_text(encoding="utf-8")

    report.write("backlog", BACKLOG)

    written = page.read_text(encoding="utf-8")
    assert report.section("backlog", BACKLOG) in written
    assert written.startswith(before.partition("<!-- backlog -->")[0])
    assert written.endswith(before.partition("<!-- /backlog -->")[2])


def test_the_workers_that_are_measured_are_the_ones_that_ship():
    yaml = pytest.importorskip("yaml")
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text(encoding="utf-8"))["services"]
    commands = [str(service.get("command")) for service in services.values()]
    shipped = {command.partition(" worker ")[2] for command in commands} - {""}
    assert shipped == {f"--queues={queue} {options}" for queue, options in WORKERS.items()}


def test_the_compact_worker_that_is_measured_is_the_one_in_the_docs():
    [(queues, options)] = COMPACT.items()
    assert f"worker --queues={queues} {options}\n" in (ROOT / "docs/operations.md").read_text(
        "utf-8"
    )


@pytest.mark.slow
def test_each_relay_is_timed_in_one_run(page):
    installed(Kafka), installed(Postgres), installed(Redis)
    if not (find_spec("dbos") and find_spec("matplotlib")):
        missing('the benchmarks need their extra: pip install -e ".[benchmarks]"')
    command = [sys.executable, "-m", "benchmarks", "relays", "--tiny", "--json"]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    timed = {name: each["orders"] for name, each in figures["relays"].items() if each["p50_ms"] > 0}
    assert timed == {"poller": 1, "after_commit": 1, "debezium": 1}
    report.write("relays", figures)
    assert "| Debezium, Kafka and the forwarder | 1 |" in page.read_text(encoding="utf-8")


@pytest.mark.slow
def test_every_contender_finishes_its_orders_with_balanced_books(page):
    program("initdb", "install the PostgreSQL server")
    program("redis-server", "install Redis")
    if not (find_spec("dbos") and find_spec("matplotlib")):
        missing('the benchmarks need their extra: pip install -e ".[benchmarks]"')
    command = [sys.executable, "-m", "benchmarks", "rivals", "overload", "--tiny", "--json"]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert figures["contenders"].keys() == report.LABELS.keys()
    assert figures["overload_timed_out"] == 0
    report.write("overload", figures)
    report.write("rivals", figures)
    assert "`throughput_vs_dbos`" in page.read_text(encoding="utf-8")
    assert "DBOS" in page.with_suffix(".svg").read_text(encoding="utf-8")
