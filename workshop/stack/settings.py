"""The settings that `up` supplies. Whatever the user has set wins over them."""

import os
import secrets
from pathlib import Path

from dotenv import dotenv_values

from workshop.course.catalogue import CourseError

PREFIX = "SAGASHOP_"

DEFAULTS = {
    "LOG_FORMAT": "text",
    "REFUSE_FALLBACKS": "false",  # the sandbox, the mailbox page and SQLite are the point of `up`
    # Short enough for a class to watch a time-out, long enough to restart the shop in between.
    "PROVIDER_TIMEOUT_S": "5",
    "VISIBILITY_TIMEOUT_S": "8",
    "SWEEP_INTERVAL_S": "1",
    "RESEND_AFTER_S": "5",
    "HOLD_S": "90",
    "SAGA_TIMEOUT_S": "100",
}


def chosen() -> dict[str, str]:
    """What the user has set, without the prefix, and not yet checked.

    The app's own reader would import the whole app, and double the time that `up` takes to start.
    """
    try:
        in_file = dotenv_values(".env", encoding="utf-8-sig")
    except UnicodeError:
        raise CourseError("The file .env is not UTF-8 text: save it again as UTF-8.") from None
    return {
        name.upper().removeprefix(PREFIX): value.strip()
        for name, value in (*in_file.items(), *os.environ.items())
        if name.upper().startswith(PREFIX) and value and value.strip()
    }


def kept_secrets(folder: Path) -> dict[str, str]:
    return {name: _kept(folder / name.lower()) for name in ("SECRET_KEY", "OPS_TOKEN")}


def _kept(file: Path) -> str:
    file.touch(mode=0o600)
    if not file.read_text("utf-8-sig").strip():
        file.write_text(secrets.token_hex(16), "utf-8")
    return file.read_text("utf-8-sig").strip()


def as_variables(settings: dict[str, str]) -> dict[str, str]:
    return {PREFIX + name: value for name, value in settings.items()}
