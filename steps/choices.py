"""Columns that hold a status. Reading a value that the code does not know raises LookupError."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from typing import Any, Self

from sqlalchemy import Dialect, Enum

AS_TEXT: dict[str, Any] = {
    "native_enum": False,
    "length": 32,
    "values_callable": lambda kind: [*map(str, kind)],
}

_lenient = ContextVar("lenient", default=False)


class Choice(Enum):
    def _resolve_for_python_type(self, *_: object) -> Self:
        """SQLAlchemy would give a column a plain Enum in place of this one."""
        return self

    def result_processor(self, dialect: Dialect, coltype: object) -> Callable[[Any], Any]:
        strict = super().result_processor(dialect, coltype)  # type: ignore[no-untyped-call]
        known = set(self.enums)
        return lambda text: text if text not in known and _lenient.get() else strict(text)


def choices(*kinds: type[StrEnum]) -> dict[Any, Any]:
    """The column types of the statuses that pages show."""
    return {kind: Choice(kind, **AS_TEXT) for kind in kinds}


@contextmanager
def unknown_choices_as_text() -> Iterator[None]:
    """For pages, which must show an operator such a value. A task must not act on one."""
    token = _lenient.set(True)
    try:
        yield
    finally:
        _lenient.reset(token)
