"""Traces and logs from forked processes: gunicorn and a prefork worker, on real Redis."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from workshop.needs import missing
from workshop.servers import NotInstalled, Redis, wait_until

UNSAMPLED = f"00-{'1' * 32}-{'1' * 16}-00"
ORDER = {
    "email": "ada@example.com",
    "items": [{"sku": "MUG", "quantity": 1}],
    "payment_method": "pm_card_visa",
}


@pytest.fixture
def broker():
    if not hasattr(os, "fork"):
        missing("gunicorn and the prefork pool need fork")
    try:
        with Redis() as server:
            yield server
    except NotInstalled as error:
        missing(str(error))


@pytest.mark.parametrize(
    ("settings", "said"),
    [({"SAGASHOP_HOLD_S": "10m"}, "SAGASHOP_HOLD_S is wrong"), ({}, "STRIPE_KEY is not set")],
)
def test_gunicorn_stops_over_a_wrong_or_missing_setting(tmp_path, settings, said):
    if not hasattr(os, "fork"):
        missing("gunicorn needs fork")
    web = "gunicorn --no-control-socket -b 127.0.0.1:0 app:create_app()"
    with running(web, settings, tmp_path / "log", cwd=tmp_path) as gunicorn:
        assert gunicorn.wait(90) != 0

    assert (tmp_path / "log").read_text().count(said) == 1


@contextmanager
def running(command, settings, log, **options):
    environment = os.environ | settings | {"PYTHONPATH": str(Path(__file__).parents[3])}
    arguments = [sys.executable, "-m", *command.split()]
    with log.open("w") as output:
        process = subprocess.Popen(arguments, env=environment, stderr=output, **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(90)
        finally:
            process.kill()


@pytest.mark.slow
def test_one_trace_spans_the_forked_processes_and_survives_their_exit(
    store, broker, serve, tmp_path
):
    exports = []
    settings = {
        "SAGASHOP_DATA_DIR": str(tmp_path),
        "SAGASHOP_BROKER_URL": broker.url,
        "SAGASHOP_REFUSE_FALLBACKS": "false",
        "SAGASHOP_SECRET_KEY": "a secret for this test alone",
        "OTEL_EXPORTER_OTLP_ENDPOINT": serve(lambda sent: exports.append(sent.body) or (200, b"")),
        "OTEL_BSP_SCHEDULE_DELAY": "600000",  # so only a flush at exit can deliver a span
    }
    logs = tmp_path / "web.log", tmp_path / "worker.log"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, fd = f"http://127.0.0.1:{listener.getsockname()[1]}/api/orders", listener.fileno()
        web = f"gunicorn --preload --no-control-socket -t 90 -w 2 -b fd://{fd} app:create_app()"
        web += f" --access-logfile {logs[0]}.access"
        worker = "celery -q -A app.worker worker -B -c 2 --loglevel DEBUG"
        with running(web, settings, logs[0], pass_fds=[fd]), running(worker, settings, logs[1]):
            reply = requests.post(url, json=ORDER, headers={"Idempotency-Key": "k"}, timeout=90)
            order = reply.json()["id"]
            wait_until(lambda: store.outcome(order) == "confirmed", "the order")
            requests.get(f"{url}/{order}", headers={"traceparent": UNSAMPLED}, timeout=90)

    assert f"GET /api/orders/{order[:8]}... " in Path(f"{logs[0]}.access").read_text()
    spans = [
        span
        for body in exports
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]
    [trace_id] = {span.trace_id.hex() for span in spans}
    names = {span.name for span in spans}
    assert names >= {"POST /api/orders", "run/payments.capture_card", "run/orders.complete"}
    assert order.encode() not in b"".join(exports)
    for log in logs:
        lines = [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
        about_it = [line for line in lines if line.get("order_id") == order[:8]]
        assert {line["trace_id"] for line in about_it if line["level"] != "DEBUG"} == {trace_id}
        assert order not in log.read_text()
        assert "pm_card" not in log.read_text()
