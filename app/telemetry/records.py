"""Secrets are taken out of each log record as it is made, so that no handler can write them.

A formatter would not be enough: gunicorn's access log, and a host's own logging, have their own.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from app.telemetry.redaction import Redact

# These attach a task's arguments to their records, as the attribute `data`.
CELERYS_LOGGERS = ("celery.app.trace", "celery.worker.request", "celery.worker.strategy")


@dataclass
class RedactingFactory:
    make: Callable[..., logging.LogRecord]
    redact: Redact

    def __call__(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        record = self.make(*args, **kwargs)
        with suppress(Exception):  # a wrong format is for the handler to report, as it always does
            if (clean := self.redact(message := record.getMessage())) != message:
                record.msg, record.args = clean, ()
            if record.exc_info:  # formatters reuse this text
                record.exc_text = self.redact(logging.Formatter().formatException(record.exc_info))
        return record


def redact_every_record(redact: Redact) -> None:
    factory = logging.getLogRecordFactory()
    make = factory.make if isinstance(factory, RedactingFactory) else factory
    logging.setLogRecordFactory(RedactingFactory(make, redact))
    for name in CELERYS_LOGGERS:
        logging.getLogger(name).addFilter(_without_arguments)
    # At debug level, Stripe's client writes out whole answers: to its logger, or to the terminal.
    logging.getLogger("stripe").addFilter(_above_debug)
    if os.environ.get("STRIPE_LOG") == "debug":
        import stripe

        stripe.log = "info"


def _without_arguments(record: logging.LogRecord) -> bool:
    vars(record).pop("data", None)
    return True


def _above_debug(record: logging.LogRecord) -> bool:
    return record.levelno > logging.DEBUG
