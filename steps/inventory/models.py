"""The inventory database."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from steps import tables
from steps.choices import choices
from steps.database import Database


class HoldState(StrEnum):
    HELD = "held"  # counted as reserved
    COMMITTED = "committed"  # counted as sold
    RELEASED = "released"  # given back by an undo
    EXPIRED = "expired"  # given back because nobody committed it in time


class Base(DeclarativeBase):
    type_annotation_map = tables.COLUMN_TYPES | choices(HoldState)


inventory = Database("inventory", Base)


class Stock(Base):
    __tablename__ = "stock"

    sku: Mapped[str] = mapped_column(primary_key=True)
    stocked: Mapped[int]  # all that ever came in: available + reserved + sold
    available: Mapped[int]
    reserved: Mapped[int] = mapped_column(default=0)
    sold: Mapped[int] = mapped_column(default=0)
    version: Mapped[int] = mapped_column(default=1)  # grows with every change


class DeliveryKey(Base):
    """A restock that came with an idempotency key."""

    __tablename__ = "delivery_keys"

    key: Mapped[str] = mapped_column(primary_key=True)
    sku: Mapped[str]
    quantity: Mapped[int]


class Hold(Base):
    __tablename__ = "holds"
    __table_args__ = (tables.index_where("expires_at IS NOT NULL", "holds_open", "expires_at"),)

    order_id: Mapped[str] = mapped_column(primary_key=True)
    quantities: Mapped[dict[str, Any]] = mapped_column(JSON)  # by SKU
    state: Mapped[HoldState] = mapped_column(default=HoldState.HELD)
    expires_at: Mapped[datetime | None]  # null once it is no longer held
    returned: Mapped[dict[str, Any] | None] = mapped_column(JSON)  # by refund, and then by SKU


class InboxRow(tables.InboxColumns, Base):
    __tablename__ = "inventory_inbox"

    shortages: Mapped[dict[str, Any] | None]  # of a refusal: by SKU, how many there were


class DeadLetter(tables.DeadLetterColumns, Base):
    __tablename__ = "inventory_dead_letters"


class Deaths(tables.DeathColumns, Base):
    __tablename__ = "inventory_deaths"
