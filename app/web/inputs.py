"""Reading a request. Only here does a validation error become the client's fault."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from flask import request
from pydantic import BaseModel, ValidationError

from app.web.problems import Problem
from steps.money import dollars
from steps.orders.requests import MAX_TOTAL_CENTS

Model = TypeVar("Model", bound=BaseModel)

MAX_KEY_LENGTH = 255
QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])*)"')  # a string, as RFC 8941 writes one in a header
DOLLARS = re.compile(r"\$?\s*(\d{0,12}|[1-9]\d{0,2}(?:,\d{3}){1,3})(?:\.(\d{0,2}))?")
API_CAUSES = {"extra_forbidden": "there is no such field"}
FORM_CAUSES = {  # pydantic's own words for these errors are meant for programmers
    "email": "{reason}",
    "int_parsing": "it must be a whole number",
    "int_parsing_size": "it is too large",
    "greater_than_equal": "it must be at least {ge:,}",
    "less_than_equal": "it must be at most {le:,}",
    "too_short": "there must be at least {min_length}",
    "too_long": "there may be at most {max_length}",
}


def json_body(model: type[Model]) -> Model:
    body = request.get_data()
    if request.content_length is None:  # a chunked body is cut off at the limit, in silence
        request.stream.read(1)  # and this raises the 413
    if not request.is_json:
        raise Problem(415, "Content-Type", "send a JSON body, as application/json")
    with _blaming_the_client(API_CAUSES):
        return model.model_validate_json(body.removeprefix(BOM_UTF8))


def form_fields(model: type[Model], fields: Mapping[str, object]) -> Model:
    """A form sends numbers as text, so it cannot be read as strictly as JSON."""
    with _blaming_the_client(API_CAUSES | FORM_CAUSES):
        return model.model_validate(fields, strict=False)


def cents_of(text: str, field: str) -> int:
    """An amount in dollars, as people type it: 18, 18.5, $1,800.00."""
    if not (typed := DOLLARS.fullmatch(text.strip())):
        raise Problem(422, field, "write it in dollars, with a point before any cents, as in 18.50")
    cents = int(typed[1].replace(",", "") + (typed[2] or "").ljust(2, "0"))
    if not 1 <= cents <= MAX_TOTAL_CENTS:
        raise Problem(422, field, f"it must be from $0.01 to {dollars(MAX_TOTAL_CENTS)}")
    return cents


def idempotency_key(text: str) -> str:
    """The key, whether it was sent bare or in quotes."""
    key = text.strip()
    if quoted := QUOTED.fullmatch(key):
        key = re.sub(r"\\(.)", r"\1", quoted[1])
    elif key.startswith('"'):
        raise Problem(400, "Idempotency-Key", "its quotes do not match")
    if not key.strip():
        raise Problem(400, "Idempotency-Key", "it is required: send a new UUID for each order")
    if len(key) > MAX_KEY_LENGTH:
        raise Problem(400, "Idempotency-Key", f"it is longer than {MAX_KEY_LENGTH} characters")
    if not (key.isascii() and key.isprintable()):
        raise Problem(400, "Idempotency-Key", "it may hold only printable ASCII characters")
    return key


def form_key() -> str | None:
    """The idempotency key that a form was given when its page was made, if it has one."""
    return idempotency_key(request.form["key"]) if "key" in request.form else None


@contextmanager
def _blaming_the_client(causes: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))[:100] or "body"
        cause = first["msg"].removeprefix("Value error, ").rstrip(".")
        context = first.get("ctx", {})  # only an e-mail address's error has a "reason" in it
        if plain := causes.get("email" if "reason" in context else first["type"]):
            cause = plain.format_map(context).rstrip(".")
        status = 400 if first["type"] == "json_invalid" else 422
        raise Problem(status, field, cause[0].lower() + cause[1:]) from None
