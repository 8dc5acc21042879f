"""What pages can show of the sandbox. A real provider or mail server shows these itself."""

from flask import current_app
from sqlalchemy import select

from app.stand_ins.cards import CARDS, Card
from app.stand_ins.models import LedgerRow, sandbox
from app.web.outages import read_rows


def provider_is_sandbox() -> bool:
    return not current_app.extensions["settings"].stripe_key


def mail_is_sandbox() -> bool:
    return not current_app.extensions["settings"].smtp_url


def offered_cards() -> dict[str, Card]:
    return CARDS if provider_is_sandbox() else {}


def statement(order_id: str) -> list[LedgerRow] | None:
    """The provider's own record of an order, whatever the shop believes. None if unknown."""
    payments = select(LedgerRow).filter_by(order_id=order_id).order_by(LedgerRow.created_at)
    return read_rows(sandbox, payments) if provider_is_sandbox() else None
