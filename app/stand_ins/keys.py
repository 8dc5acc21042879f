"""Idempotency keys, by Stripe's rules: for a day, a key gets its first answer, even an error."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sqlalchemy.orm import Session

from app.stand_ins.models import KeyRow, sandbox
from steps.clock import now
from steps.database import insert_new
from steps.provider import Rejected, Unclear

KEY_LIFETIME = timedelta(hours=24)

Fields = dict[str, Any]


def answer(
    key: str | None, request: str, work: Callable[[Session], Fields], lose_reply: bool = False
) -> Fields:
    """Do the work, or repeat the answer that the key got before."""
    with sandbox.begin() as session:
        stored = _key_row(session, key, request) if key else KeyRow(answer={})
        if fresh := not stored.answer:
            try:
                stored.answer = work(session)
            except Rejected as rejection:
                stored.answer = {"rejected": str(rejection)}
    if "rejected" in stored.answer:
        raise Rejected(stored.answer["rejected"])
    if "unclear" in stored.answer or (lose_reply and fresh):
        raise Unclear(stored.answer.get("unclear", "the provider did not answer in time"))
    return stored.answer


def _key_row(session: Session, key: str, request: str) -> KeyRow:
    insert_new(session, KeyRow, key=key, request=request, answer={})
    row = session.get_one(KeyRow, key, with_for_update=True)
    if row.created_at + KEY_LIFETIME <= now():
        row.request, row.answer, row.created_at = request, {}, now()
    if row.request != request:
        raise Rejected(f"the key {key} belongs to another request")
    return row
