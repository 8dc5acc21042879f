"""Sending spans away. They often go to another company, so no secret may leave with them."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from celery import signals
from flask import Flask
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import (
    BatchSpanProcessor,
    ConsoleSpanExporter,
    SpanExporter,
    SpanExportResult,
)
from opentelemetry.sdk.trace.sampling import Decision, Sampler, SamplingResult
from opentelemetry.util.types import Attributes

from app.telemetry.redaction import Redact, redactor

QUERY = re.compile(r"\?\S+")  # an operator's search may hold a customer's address


def make_tracer_provider(app: Flask, exporter_name: str) -> TracerProvider:
    """The SDK restarts its export thread after a fork, so this may run in a pool's parent."""
    resource = Resource.create({"service.name": "sagashop"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    provider.sampler = WithoutJobs(provider.sampler, app.extensions["celery"].conf.beat_schedule)
    exporter = OTLPSpanExporter() if exporter_name == "otlp" else ConsoleSpanExporter()
    redact = redactor(app.extensions["settings"])
    provider.add_span_processor(BatchSpanProcessor(Redacting(exporter, redact)))
    trace.set_tracer_provider(provider)

    def flush(**_: object) -> None:  # a pool's child ends without running `atexit`
        provider.force_flush()

    signals.worker_process_shutdown.connect(flush, weak=False)
    return provider


class WithoutJobs(Sampler):
    """The relay alone would start two empty traces a second. What a job sends is still traced."""

    def __init__(self, others: Sampler, jobs: Collection[str]) -> None:
        self.others, self.jobs = others, jobs

    def should_sample(
        self, parent_context: Any, trace_id: int, name: str, *args: Any, **kwargs: Any
    ) -> SamplingResult:
        if name.partition("/")[2] in self.jobs:  # as in "run/orders.sweep"
            return SamplingResult(Decision.DROP)
        return self.others.should_sample(parent_context, trace_id, name, *args, **kwargs)

    def get_description(self) -> str:
        return f"WithoutJobs({self.others.get_description()})"


class Redacting(SpanExporter):
    """Cuts order ids short, and drops tokens and query strings, wherever a span has them."""

    def __init__(self, exporter: SpanExporter, redact: Redact) -> None:
        self.exporter, self.redact = exporter, redact

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return self.exporter.export([self._span(span) for span in spans])

    def shutdown(self) -> None:
        self.exporter.shutdown()

    def _span(self, span: ReadableSpan) -> ReadableSpan:
        why = span.status.description
        return ReadableSpan(
            name=self._text(span.name),
            attributes=self._attributes(span.attributes),
            events=[
                Event(e.name, self._attributes(e.attributes), e.timestamp) for e in span.events
            ],
            status=trace.Status(span.status.status_code, why and self._text(why)),
            context=span.context,
            parent=span.parent,
            resource=span.resource,
            links=span.links,
            kind=span.kind,
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )

    def _attributes(self, attributes: Attributes) -> Attributes:
        kept = (attributes or {}).items()
        return {name: self._value(value) for name, value in kept if name != "url.query"}

    def _value(self, value: Any) -> Any:
        if isinstance(value, tuple | list):  # as a header that OpenTelemetry was told to capture
            return [self._value(each) for each in value]
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        return self.redact(QUERY.sub("", text))
