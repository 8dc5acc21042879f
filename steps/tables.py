"""Columns of the tables that more than one service keeps, each in its own database."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, BigInteger, Enum, Index, Integer, Text, text
from sqlalchemy.orm import Mapped, mapped_column

from steps.choices import AS_TEXT
from steps.clock import Moment, now

COLUMN_TYPES: dict[Any, Any] = {
    str: Text,
    int: BigInteger().with_variant(Integer, "sqlite"),
    datetime: Moment,
    dict[str, Any]: JSON,
    StrEnum: Enum(StrEnum, **AS_TEXT),
}


def index_where(condition: str, name: str, *columns: str) -> Index:
    """Index only the matching rows, so that the others do not slow a search for them."""
    return Index(name, *columns, postgresql_where=text(condition), sqlite_where=text(condition))


class InboxColumns:
    """What became of one step of one order."""

    order_id: Mapped[str] = mapped_column(primary_key=True)
    step: Mapped[str] = mapped_column(primary_key=True)
    outcome: Mapped[str | None]  # "done", or the reason for a refusal; null if it never ran
    at: Mapped[datetime] = mapped_column(default=now)
    undone_at: Mapped[datetime | None]  # the tombstone: once it is set, the step may not run


class DeadLetterColumns:
    """A message that was parked for a person to look at.

    An order may have many refunds, so for a message about one, `task` ends in a space and its id.
    """

    order_id: Mapped[str] = mapped_column(primary_key=True)  # or the message's id, if it has none
    task: Mapped[str] = mapped_column(primary_key=True)
    message: Mapped[dict[str, Any]]  # a Celery signature, with the rest of its chain
    cause: Mapped[str]
    parked_at: Mapped[datetime] = mapped_column(default=now)
    closed_at: Mapped[datetime | None] = mapped_column(index=True)  # null while it needs a person

    @property
    def task_name(self) -> str:
        return self.task.partition(" ")[0]

    @property
    def refund_id(self) -> str:
        """Empty if the message is about the order as a whole."""
        return refund_in(self.message.get("args"))


def refund_in(args: object) -> str:
    """The id of the refund that a task's arguments end with, if they do. They may be malformed."""
    match args:
        case [_, *_, {"id": str(refund_id)}] if re.fullmatch(r"\w{1,255}", refund_id, re.ASCII):
            return refund_id
    return ""


class DeathColumns:
    """Repeats of a task that started and never ended. Uncounted, it kills workers for ever."""

    order_id: Mapped[str] = mapped_column(primary_key=True)
    task: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int] = mapped_column(default=0)
