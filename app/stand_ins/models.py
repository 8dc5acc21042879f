"""The sandbox's database: the provider's ledger and the mail server's mailbox."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from steps import tables
from steps.clock import now
from steps.database import Database
from steps.provider import DisputeStatus, Status


class Base(DeclarativeBase):
    type_annotation_map = tables.COLUMN_TYPES


sandbox = Database("sandbox", Base)


class RefundState(StrEnum):
    """In Stripe's words."""

    PENDING = "pending"
    REQUIRES_ACTION = "requires_action"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELED = "canceled"


class LedgerRow(Base):
    __tablename__ = "sandbox_payments"

    id: Mapped[str] = mapped_column(primary_key=True)
    order_id: Mapped[str] = mapped_column(index=True)
    amount_cents: Mapped[int]
    status: Mapped[Status] = mapped_column(default=Status.NEW)
    refunded_cents: Mapped[int] = mapped_column(default=0)
    card: Mapped[str | None]
    challenge: Mapped[str | None]  # while the status is NEW, the bank waits for this one's answer
    return_url: Mapped[str | None]
    dispute: Mapped[DisputeStatus | None]
    new_refunds: Mapped[RefundState | None]  # if it is set, they start in this state
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


class RefundRow(Base):
    __tablename__ = "sandbox_refunds"

    id: Mapped[str] = mapped_column(primary_key=True)
    payment_id: Mapped[str] = mapped_column(index=True)
    reference: Mapped[str | None]
    amount_cents: Mapped[int]
    state: Mapped[RefundState | None]
    failed: Mapped[bool]  # or cancelled: either way, the money is the shop's again
    created_at: Mapped[datetime] = mapped_column(default=now)


class KeyRow(Base):
    """The answer that was given to an idempotency key."""

    __tablename__ = "sandbox_keys"

    key: Mapped[str] = mapped_column(primary_key=True)
    request: Mapped[str]
    answer: Mapped[dict[str, Any]]  # under "payment", "refund", "rejected" or "unclear"
    created_at: Mapped[datetime] = mapped_column(default=now)


class MailRow(Base):
    __tablename__ = "sandbox_mail"

    id: Mapped[int] = mapped_column(primary_key=True)
    message_id: Mapped[str]
    to: Mapped[str]
    subject: Mapped[str]
    body: Mapped[str]
    received_at: Mapped[datetime] = mapped_column(default=now)
