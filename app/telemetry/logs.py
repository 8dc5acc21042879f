"""One log line an event, with the first characters of the id of the order that it is about."""

import json
import logging
import re
from datetime import UTC, datetime

from celery import current_task, signals
from flask import Flask, Response, g, has_app_context, has_request_context, request
from opentelemetry import trace

from app.settings import Settings
from app.telemetry.records import redact_every_record
from app.telemetry.redaction import ORDER_ID, REF_LENGTH, Redact, redactor
from tasks.envelope import order_id_of

OUR_LOGGERS = ("app", "tasks", "steps", "sagashop")

log = logging.getLogger(__name__)


def init_app(app: Flask, worker: bool) -> None:
    """A host that has set up logging itself, as pytest has, keeps what it set up."""
    settings: Settings = app.extensions["settings"]
    formatter = formatter_for(settings)
    redact_every_record(redactor(settings))
    app.after_request(_log_change)
    if not logging.root.handlers:
        logging.basicConfig()
        logging.root.handlers[0].setFormatter(formatter)
        for name in OUR_LOGGERS:
            logging.getLogger(name).setLevel(settings.log_level.upper())

    def restyle(logger: logging.Logger, **_: object) -> None:
        for handler in logger.handlers:
            handler.setFormatter(formatter)

    if worker:  # Celery puts in handlers of its own, which obey --loglevel and --logfile
        signals.after_setup_logger.connect(restyle, weak=False)
        signals.after_setup_task_logger.connect(restyle, weak=False)


def formatter_for(settings: Settings) -> logging.Formatter:
    return (JsonLines if settings.log_format == "json" else TextLines)(redactor(settings))


class Lines(logging.Formatter):
    def __init__(self, redact: Redact) -> None:
        super().__init__()
        self.redact = redact

    def fields(self, record: logging.LogRecord) -> dict[str, str]:
        span = trace.get_current_span().get_span_context()
        error = self.formatException(record.exc_info) if record.exc_info else None
        order_id = getattr(record, "order_id", None) or _current_order_id()
        fields: dict[str, str | None] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": self.redact(record.getMessage()),
            "order_id": order_id and order_id[:REF_LENGTH],
            "task": current_task.name if current_task else None,
            "trace_id": trace.format_trace_id(span.trace_id) if span.is_valid else None,
            "error": error and self.redact(error),
        }
        return {name: value for name, value in fields.items() if value is not None}


class JsonLines(Lines):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.fields(record))


class TextLines(Lines):
    """For a terminal: ASCII, and every further line indented, so no text can pass as an event."""

    def format(self, record: logging.LogRecord) -> str:
        fields = self.fields(record)
        order = f"order {fields['order_id']}: " if "order_id" in fields else ""
        text = f"{self.formatTime(record, '%H:%M:%S')} {record.levelname:7} {order}"
        lines = f"{text}{fields['message']}\n{fields.get('error', '')}".strip().split("\n")
        return "\n    ".join(re.sub(r"[^ -~]", _escape, line) for line in lines)


def _escape(character: re.Match[str]) -> str:
    return ascii(character[0])[1:-1]


def _current_order_id() -> str | None:
    if has_app_context() and "order_id" in g:
        return str(g.order_id)
    if current_task and current_task.request.args:  # Celery's own lines about a task
        return order_id_of(current_task)
    found = has_request_context() and ORDER_ID.search(request.path)
    return found[0] if found else None


def _log_change(response: Response) -> Response:
    """Log the route, not the address: the rest of that is the client's own text."""
    if request.method == "POST" and request.url_rule:
        placed = ORDER_ID.search(response.headers.get("Location", ""))
        about = {"order_id": placed and placed[0][:REF_LENGTH]}
        log.info("POST %s answered %d", request.url_rule, response.status_code, extra=about)
    return response
