"""What templates can call: mostly filters that put amounts and times into words."""

from datetime import datetime, timedelta
from secrets import token_hex

from flask import Blueprint

from app.web.paging import same_page
from steps.clock import now
from steps.money import dollars

UNITS = (("d", 86400), ("h", 3600), ("min", 60))

blueprint = Blueprint("wording", __name__)
blueprint.add_app_template_filter(dollars)
blueprint.add_app_template_global(same_page)


@blueprint.app_template_global()
def new_key() -> str:
    """An idempotency key for a form, so that a double click counts once."""
    return token_hex(16)


@blueprint.app_template_filter()
def number(count: int) -> str:
    return f"{count:,}"


@blueprint.app_template_filter()
def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


@blueprint.app_template_filter()
def duration(span: timedelta) -> str:
    seconds = max(span.total_seconds(), 0)  # two machines' clocks may disagree
    for unit, size in UNITS:
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


@blueprint.app_template_filter()
def age(moment: datetime) -> str:
    return _roughly(now() - moment)


@blueprint.app_template_filter()
def time_left(moment: datetime) -> str:
    return _roughly(moment - now())


@blueprint.app_template_filter()
def utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def _roughly(span: timedelta) -> str:
    seconds = max(span.total_seconds(), 0)
    return duration(span) if seconds >= 120 else f"{seconds:.0f} s"
