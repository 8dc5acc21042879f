"""A span for each request, publish and task. `tasks/tracing.py` joins them across the outbox."""

# The instrumentors have no type hints.
# mypy: allow-untyped-calls

from collections.abc import Callable

from celery import signals
from flask import Flask
from opentelemetry import trace

from app.telemetry.redaction import REF_LENGTH
from tasks.envelope import AnyTask, order_id_of

UNTRACED = "/healthz$,/metrics$,/static/"


def start_tracing(app: Flask, provider: trace.TracerProvider) -> Callable[[], None]:
    """Record this app's requests, and this process's tasks. Call the result to stop."""
    from opentelemetry.instrumentation.celery import CeleryInstrumentor
    from opentelemetry.instrumentation.flask import FlaskInstrumentor

    app._got_first_request = False  # or Flask refuses new hooks once it has served a request
    flask, celery = FlaskInstrumentor(), CeleryInstrumentor()
    flask.instrument_app(app, tracer_provider=provider, excluded_urls=UNTRACED)
    celery.instrument(tracer_provider=provider)
    signals.task_prerun.connect(_name_the_order)  # after the receiver that opens the span

    def stop() -> None:
        signals.task_prerun.disconnect(_name_the_order)
        celery.uninstrument()
        flask.uninstrument_app(app)

    return stop


def _name_the_order(task: AnyTask, **_: object) -> None:
    if task.request.args:
        trace.get_current_span().set_attribute("order.ref", order_id_of(task)[:REF_LENGTH])
