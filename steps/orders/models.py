"""The orders database."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from steps import tables
from steps.choices import choices
from steps.clock import now
from steps.database import Database
from steps.orders.stored import StoredMessage
from steps.outcomes import Reason
from steps.provider import DisputeStatus


class OrderStatus(StrEnum):
    PENDING = "pending"  # accepted, and not yet decided
    CONFIRMED = "confirmed"  # paid for, and its stock sold
    CANCELLED = "cancelled"  # everything that it did has been undone


class State(StrEnum):
    STARTED = "STARTED"  # a refusal, a deadline or the customer may still cancel it
    PAYMENT_APPROVED = "PAYMENT_APPROVED"  # only a refused capture can still cancel it
    COMPLETED = "COMPLETED"  # paid for
    COMPENSATING = "COMPENSATING"  # the undos have been sent, and not all have reported
    CANCELLED = "CANCELLED"  # every undo has reported


class Undo(StrEnum):
    STOCK = "stock"  # inventory has given back whatever the order had
    PAYMENT = "payment"  # the card owes nothing, and has nothing set aside

    @property
    def column(self) -> str:
        """Where a saga stores when this undo reported."""
        return f"{self}_undone_at"


class RefundState(StrEnum):
    REQUESTED = "requested"  # accepted by the shop; the provider has not answered
    PENDING = "pending"  # accepted by the provider
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # rejected at once, or sent back by the bank later


class Origin(StrEnum):
    SHOP = "shop"  # an operator asked for it here
    PROVIDER = "provider"  # someone made it in the provider's dashboard
    DUPLICATE = "duplicate"  # the shop made it, and no request explains it


class Base(DeclarativeBase):
    type_annotation_map = tables.COLUMN_TYPES | choices(
        OrderStatus, Reason, State, RefundState, Origin, DisputeStatus
    )


orders = Database("orders", Base)


class Product(Base):
    __tablename__ = "products"

    sku: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    price_cents: Mapped[int]


class Order(Base):
    __tablename__ = "orders"
    __table_args__ = (
        Index("orders_by_status", "status", "created_at"),
        Index("orders_by_key", "email", "key"),
        Index("orders_by_email", "email", "created_at"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    email: Mapped[str]
    key: Mapped[str]  # the client's idempotency key, for the audit
    payment_method: Mapped[str]
    total_cents: Mapped[int]
    status: Mapped[OrderStatus] = mapped_column(default=OrderStatus.PENDING)
    reason: Mapped[Reason | None]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
    finished_at: Mapped[datetime | None]
    mailed_at: Mapped[datetime | None]  # when the mail server accepted the confirmation
    site: Mapped[str | None]  # the shop's address, as the customer reached it
    refunded_cents: Mapped[int] = mapped_column(default=0, server_default="0")  # has succeeded
    disputed_cents: Mapped[int] = mapped_column(default=0, server_default="0")  # withheld
    lines: Mapped[list["Line"]] = relationship(order_by="Line.sku", lazy="selectin")

    @property
    def confirmed_at(self) -> datetime | None:
        return self.finished_at if self.status is OrderStatus.CONFIRMED else None


class Line(Base):
    __tablename__ = "order_lines"

    order_id: Mapped[str] = mapped_column(ForeignKey("orders.id"), primary_key=True)
    sku: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    quantity: Mapped[int]
    price_cents: Mapped[int]  # for one, when the order was placed


class Saga(Base):
    __tablename__ = "sagas"
    __table_args__ = (
        tables.index_where("due_at IS NOT NULL", "sagas_due", "due_at"),
        Index("sagas_by_state", "state", "deadline"),
    )

    order_id: Mapped[str] = mapped_column(ForeignKey("orders.id"), primary_key=True)
    state: Mapped[State] = mapped_column(default=State.STARTED)
    reason: Mapped[Reason | None]
    deadline: Mapped[datetime]
    due_at: Mapped[datetime | None]  # when the sweep re-sends its message; null when finished
    resends: Mapped[int] = mapped_column(default=0)  # since its state last changed
    approved_at: Mapped[datetime | None]
    compensating_at: Mapped[datetime | None]
    stock_undone_at: Mapped[datetime | None]
    payment_undone_at: Mapped[datetime | None]

    @property
    def undone(self) -> set[Undo]:
        """The undos that have reported."""
        return {undo for undo in Undo if getattr(self, undo.column)}


class Refund(Base):
    """The state of one refund's saga."""

    __tablename__ = "refunds"

    id: Mapped[str] = mapped_column(primary_key=True)  # a digest of its key, or the provider's id
    order_id: Mapped[str] = mapped_column(index=True)
    origin: Mapped[Origin] = mapped_column(default=Origin.SHOP)
    fingerprint: Mapped[str | None]  # of its request
    amount_cents: Mapped[int]
    restock: Mapped[dict[str, Any]]  # by SKU
    state: Mapped[RefundState]
    provider_id: Mapped[str | None]
    failure: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    paid_at: Mapped[datetime | None]  # stays set if it fails afterwards
    mailed_at: Mapped[datetime | None]
    due_at: Mapped[datetime | None] = mapped_column(index=True)  # for the sweep; null when finished
    resends: Mapped[int] = mapped_column(default=0)


class Dispute(Base):
    __tablename__ = "disputes"

    id: Mapped[str] = mapped_column(primary_key=True)  # the provider's
    order_id: Mapped[str] = mapped_column(index=True)
    amount_cents: Mapped[int]
    status: Mapped[DisputeStatus]
    refundable: Mapped[bool | None]  # null until the provider has been asked


class StatementDue(Base):
    """A hint that an order's refunds or disputes have changed, kept until it has been followed."""

    __tablename__ = "statements_due"

    id: Mapped[str] = mapped_column(primary_key=True)
    order_id: Mapped[str]
    due_at: Mapped[datetime]
    resends: Mapped[int] = mapped_column(default=0)


class OutboxRow(Base):
    """A message that must reach the broker. The first five columns are Debezium's defaults."""

    __tablename__ = "outbox"
    __table_args__ = (
        tables.index_where("sent_at IS NULL", "outbox_unsent", "id"),
        tables.index_where("sent_at IS NOT NULL", "outbox_sent", "sent_at"),
        {"sqlite_autoincrement": True},  # so that a deleted row's id is never used again
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    aggregatetype: Mapped[str] = mapped_column(default="order")
    order_id: Mapped[str] = mapped_column("aggregateid", index=True)
    type: Mapped[str] = mapped_column(default="celery.signature")
    payload: Mapped[dict[str, Any]] = mapped_column(StoredMessage)
    traceparent: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    sent_at: Mapped[datetime | None]
    attempts: Mapped[int] = mapped_column(default=0)  # failures that were the row's own fault


class IdempotencyKey(Base):
    __tablename__ = "idempotency_keys"

    email: Mapped[str] = mapped_column(primary_key=True)  # the key's owner
    key: Mapped[str] = mapped_column(primary_key=True, index=True)
    fingerprint: Mapped[str]
    order_id: Mapped[str | None]
    reply: Mapped[dict[str, Any] | None]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


class Intervention(Base):
    """Something that an operator did to an order, or to a parked message."""

    __tablename__ = "interventions"

    key: Mapped[str] = mapped_column(primary_key=True)  # the form's, so that a repeat is ignored
    order_id: Mapped[str] = mapped_column(index=True)
    action: Mapped[str]
    task: Mapped[str | None]
    at: Mapped[datetime] = mapped_column(default=now)


class DeadLetter(tables.DeadLetterColumns, Base):
    __tablename__ = "orders_dead_letters"


class Deaths(tables.DeathColumns, Base):
    __tablename__ = "orders_deaths"
