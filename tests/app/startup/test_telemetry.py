import json
import logging
import os
import subprocess
import sys
from base64 import b64encode
from datetime import timedelta
from pathlib import Path

import pytest
import time_machine
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from app.settings import BadSettings, Settings
from app.telemetry import start_tracing
from app.telemetry.export import Redacting, WithoutJobs
from app.telemetry.logs import JsonLines, TextLines
from app.telemetry.redaction import redactor
from steps.clock import now

STEPS = {"hold_stock", "authorize_card", "commit_stock", "approve", "capture_card", "complete"}
START = "import sys, app; app.create_app().test_client().post('/api/orders'); print(*sys.modules)"


@pytest.fixture
def record():
    """Trace a store as a deployed one is traced, but into memory."""
    stops = []

    def start(store):
        memory, provider = InMemorySpanExporter(), TracerProvider()
        provider.sampler = WithoutJobs(provider.sampler, store.celery.conf.beat_schedule)
        exporter = Redacting(memory, redactor(store.app.extensions["settings"]))
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        stops.append(start_tracing(store.app, provider))
        return memory.get_finished_spans

    yield start
    for stop in stops:
        stop()


def story(spans, order):
    """The tasks that ran for an order, which must all be in the trace of its request."""
    runs = [span for span in spans if span.attributes.get("order.ref") == order[:8]]
    requests = [span.context.trace_id for span in spans if span.name == "POST /api/orders"]
    [trace_id] = {span.context.trace_id for span in runs}
    assert trace_id in requests
    assert {
        span.attributes.get("order.ref") for span in spans if span.context.trace_id == trace_id
    } == {None, order[:8]}
    return [span.name.rpartition(".")[2] for span in runs]


def fail_once(store, error):
    provider = store.app.extensions["provider"]

    def confirm(*_, **__):
        del provider.confirm
        raise error

    provider.confirm = confirm


@pytest.mark.parametrize("short_cut", [True, False])
def test_each_order_is_one_trace_through_the_outbox(open_store, record, short_cut):
    store = open_store(publish_after_commit=short_cut)
    spans = record(store)
    paid, declined = store.buy(), store.buy("pm_card_visa_chargeDeclined")

    for _ in range(2):
        store.run_job("orders.relay_outbox")

    assert set(story(spans(), paid)) == STEPS | {"send_confirmation"}
    assert set(story(spans(), declined)) >= {"step_refused", "undo_payment", "undo_stock"}
    assert len({span.context.trace_id for span in spans()}) == 2


def test_a_resend_a_retry_and_a_cancel_stay_in_the_trace(store, record):
    spans = record(store)
    order, cancelled = store.buy(), store.buy()
    store.lose_messages()
    store.client.post(f"/api/orders/{cancelled}/cancel")
    store.work()
    fail_once(store, ConnectionError())

    with time_machine.travel(now() + timedelta(seconds=61)):
        store.run_job("orders.sweep")

    assert story(spans(), order).count("authorize_card") == 2
    assert "complete" in story(spans(), order)
    assert story(spans(), cancelled).count("record_undo") == 2


def test_no_span_carries_a_secret(store, record):
    spans = record(store)
    order = store.buy(key="the-idempotency-key")
    fail_once(store, TimeoutError(f"{order} pm_card_visa the-ops-token"))
    store.work()
    store.client.get(f"/api/orders/{order}?q=ada@example.com")
    store.client.get(f"/nowhere/{order}")

    exported = "".join(span.to_json() for span in spans())

    assert f"/api/orders/{order[:8]}..." in exported
    assert "TimeoutError" in exported
    for secret in (order, "pm_card_visa", "the-ops-token", "the-idempotency-key", "example.com"):
        assert secret not in exported


def test_tracing_can_be_turned_on_late_and_off_again(store):
    memory, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(memory))
    store.buy()
    stop = start_tracing(store.app, provider)
    store.buy()
    stop()
    store.buy()
    store.work()

    names = [span.name for span in memory.get_finished_spans()]
    assert names == ["apply_async/inventory.hold_stock", "POST /api/orders"]


@pytest.mark.parametrize(
    ("name", "value"), [("TRACES_EXPORTER", "zipkin"), ("EXPORTER_OTLP_PROTOCOL", "grpc")]
)
def test_an_exporter_that_is_not_shipped_is_refused(open_store, monkeypatch, name, value):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setenv(f"OTEL_{name}", value)
    with pytest.raises(BadSettings, match=f"OTEL_{name}"):
        open_store()


def test_a_plain_start_logs_json_and_loads_neither_stripe_nor_the_sdk():
    root = str(Path(__file__).parents[3])
    environment = os.environ | {
        "PYTHONPATH": root,
        "SAGASHOP_SECRET_KEY": "for this test alone",
        "SAGASHOP_BROKER_URL": "memory://",
        "SAGASHOP_REFUSE_FALLBACKS": "false",
    }
    done = subprocess.run(
        [sys.executable, "-c", START], env=environment, capture_output=True, text=True, check=True
    )

    *warnings, last = (json.loads(line)["message"] for line in done.stderr.splitlines())
    assert "SAGASHOP_STRIPE_KEY is not set" in warnings[0]
    assert last.startswith("POST /api/orders answered 4")
    assert not {"stripe", "opentelemetry.sdk.trace"} & set(done.stdout.split())


def test_a_host_keeps_its_own_logging(open_store):
    before = [(handler, handler.formatter) for handler in logging.root.handlers]
    open_store()
    assert [(handler, handler.formatter) for handler in logging.root.handlers] == before


def test_log_lines_name_their_order_and_trace_and_keep_secrets(store, record, caplog):
    record(store)
    caplog.set_level(logging.INFO)
    caplog.handler.setFormatter(JsonLines(redactor(store.app.extensions["settings"])))
    fail_once(store, OSError("pm_card_visa sk_test_1 redis://:hunter2@broker the-ops-token"))
    order = store.buy("pm_card_visa_chargeDeclined", key="the-idempotency-key")

    store.work()

    lines = [json.loads(line) for line in caplog.text.splitlines()]
    assert {line["logger"] for line in lines} >= {"celery.app.trace", "tasks.compensation"}
    assert {(line["order_id"], line["trace_id"]) for line in lines} == {
        (order[:8], lines[0]["trace_id"])
    }
    assert "redis://[hidden]@broker" in caplog.text
    for secret in (order, "pm_card", "sk_test", "hunter2", "the-ops-token", "the-idempotency-key"):
        assert secret not in caplog.text


def test_a_users_text_cannot_pass_as_another_log_line():
    text = "Zo\xeb\r\n12:00:00 ERROR   forged \x1b[2J"
    line = logging.makeLogRecord({"msg": "%s", "args": (text,), "levelname": "INFO"})
    redact = redactor(Settings())

    [as_json] = JsonLines(redact).format(line).splitlines()
    first, second = TextLines(redact).format(line).splitlines()

    assert json.loads(as_json)["message"] == text
    assert first.endswith(r"INFO    Zo\xeb\r")
    assert second == r"    12:00:00 ERROR   forged \x1b[2J"


@pytest.mark.parametrize(
    "line",
    [
        "GET /orders/{id} 200",
        "return_url=http%3A%2F%2Fshop%2Forders%2F{id}",
        "key order_{id}_capture",
        "GET /ops/orders?q={upper}",
        "input_value={{'id': '{most}...",
        "could not restore {encoded}",
        '{{"client_secret": "pi_3A_secret_hunter2"}}',
        "GET /orders/x?payment_intent_client_secret=pi_3A_secret_hunter2",
    ],
)
def test_no_handler_of_any_logger_sees_what_opens_an_order_or_a_payment(store, caplog, line):
    """pytest's handler stands for a host's own, such as gunicorn's access log."""
    order = store.buy()
    [message] = store.lose_messages()
    encoded = b64encode(message.body).decode()
    text = line.format(id=order, upper=order.upper(), most=order[:30], encoded=encoded)
    caplog.clear()

    logging.getLogger("any.library").error("%s", text, exc_info=ValueError(text))

    assert "ValueError" in caplog.text
    for secret in (order[8:20], "hunter2", encoded[20:50]):
        assert secret.lower() not in caplog.text.lower()


def test_an_operator_gets_from_a_log_line_to_its_order(open_store, caplog):
    store = open_store(secret_key="s")
    caplog.set_level(logging.INFO)
    caplog.handler.setFormatter(JsonLines(redactor(store.app.extensions["settings"])))
    order, other = store.buy(), store.buy()
    logged = json.loads(caplog.text.splitlines()[0])["order_id"]

    token = {"Authorization": "Bearer the-ops-token"}
    page = store.client.get("/ops/orders", query_string={"q": logged}, headers=token).text

    assert (order in page, other in page) == (True, False)
    assert store.client.get(f"/api/orders/{logged}").status_code == 404


def test_at_debug_level_stripes_answers_stay_out_of_the_logs(
    open_store, serve, caplog, capsys, monkeypatch
):
    monkeypatch.setenv("STRIPE_LOG", "debug")
    monkeypatch.setattr("stripe._util.STRIPE_LOG", "debug")  # it reads the variable only once
    monkeypatch.setattr("stripe.log", None)
    answer = {"error": {"message": "Busy", "payment_intent": {"client_secret": "hunter2"}}}
    stripe = serve(lambda _: (500, json.dumps(answer).encode()))
    store = open_store(stripe_key="sk_test_1", stripe_url=stripe)
    caplog.set_level(logging.DEBUG)
    order = store.buy()

    store.work()

    written = caplog.text + capsys.readouterr().err
    assert "payment_intents" in written
    assert "hunter2" not in written
    assert order not in written
