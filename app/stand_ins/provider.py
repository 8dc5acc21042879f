"""A payment provider with Stripe's rules for statuses and keys, and a ledger of its own."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from secrets import token_hex
from typing import ClassVar
from urllib.parse import urljoin

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.stand_ins import keys, refunds
from app.stand_ins.cards import CARDS, Card
from app.stand_ins.models import LedgerRow, RefundRow, sandbox
from steps.clock import now
from steps.provider import PAGE, BadAmount, Dispute, Payment, Refund, RefundStatus, Rejected, Status

UNKNOWN_CARD = Card("Does not exist", rejects="confirm")
PROCESSING = timedelta(seconds=20)  # how long a card that `processes` takes

# For each call: the statuses that allow it, and the status that it leaves.
MOVES = {
    "confirm": ({Status.NEW, Status.DECLINED}, Status.AUTHORIZED),
    "capture": ({Status.AUTHORIZED}, Status.CAPTURED),
    "cancel": ({Status.NEW, Status.DECLINED, Status.AUTHORIZED}, Status.CANCELLED),
    "refund": ({Status.CAPTURED}, Status.CAPTURED),
}

Work = Callable[[Session], LedgerRow]


@dataclass
class SandboxProvider:
    slow_s: float  # how long a slow card takes
    amounts: ClassVar[range] = range(50, 100_000_000)  # in cents, as at Stripe

    def accepts(self, payment_method: str) -> bool:
        return payment_method in CARDS

    def create(self, order_id: str, amount_cents: int, key: str | None = None) -> Payment:
        if amount_cents not in self.amounts:
            raise BadAmount(f"cannot take a payment of {amount_cents} cents")
        request = f"create {order_id} {amount_cents}"
        return _answer(key, request, lambda session: _open(session, order_id, amount_cents))

    def confirm(
        self,
        payment_id: str,
        payment_method: str,
        key: str | None = None,
        return_url: str | None = None,
    ) -> Payment:
        def work(session: Session) -> LedgerRow:
            return _try(_find(session, payment_id), payment_method, return_url)

        return self._try_card(payment_method, key, f"confirm {payment_id}", work)

    def capture(self, payment_id: str, key: str | None = None) -> Payment:
        return _call("capture", payment_id, key)

    def cancel(self, payment_id: str, key: str | None = None) -> Payment:
        return _call("cancel", payment_id, key)

    def refund_part(
        self, payment_id: str, amount_cents: int, reference: str | None, key: str | None = None
    ) -> Refund:
        def do(session: Session) -> keys.Fields:
            payment = _find(session, payment_id)
            return {"refund": asdict(refunds.make(session, payment, amount_cents, reference))}

        fields = keys.answer(key, f"refund {payment_id} {amount_cents} {reference}", do)["refund"]
        return Refund(**fields | {"status": RefundStatus(fields["status"])})

    def refunds(self, payment_id: str) -> list[Refund]:
        with sandbox.read() as session:
            return refunds.of(session, _find(session, payment_id))

    def recent_refunds(self, since: datetime, after: str | None) -> list[tuple[str, Refund]]:
        rows = select(RefundRow).where(RefundRow.created_at >= since, RefundRow.id > (after or ""))
        with sandbox.read() as session:
            page = session.scalars(rows.order_by(RefundRow.id).limit(PAGE))
            return [(row.payment_id, refunds.refund_of(row)) for row in page]

    def recent_disputes(self, since: datetime, after: str | None) -> list[tuple[str, Dispute]]:
        """The sandbox keeps no time for a dispute, so it lists them all."""
        later = LedgerRow.id > (after or "").removeprefix("du_")
        rows = select(LedgerRow).where(LedgerRow.dispute.is_not(None), later)
        with sandbox.read() as session:
            page = session.scalars(rows.order_by(LedgerRow.id).limit(PAGE))
            return [(row.id, refunds.dispute_of(row)) for row in page]

    def charge(
        self, order_id: str, amount_cents: int, payment_method: str, key: str | None = None
    ) -> Payment:
        """Only the early lessons call this and `refund`, so they are no part of `Provider`."""

        def work(session: Session) -> LedgerRow:
            row = _try(_open(session, order_id, amount_cents), payment_method)
            row.status = Status.DECLINED if _card(row.card).rejects == "capture" else row.status
            return _apply("capture", row)

        return self._try_card(payment_method, key, f"charge {order_id} {amount_cents}", work)

    def refund(self, payment_id: str, key: str | None = None) -> Payment:
        return _call("refund", payment_id, key)

    def retrieve(self, payment_id: str) -> Payment:
        with sandbox.read() as session:
            return _payment(_find(session, payment_id))

    def find(self, order_id: str, since: datetime, until: datetime) -> list[Payment]:
        rows = select(LedgerRow).filter_by(order_id=order_id).order_by(LedgerRow.created_at)
        within = LedgerRow.created_at >= since, LedgerRow.created_at <= until
        with sandbox.read() as session:
            return [_payment(row) for row in session.scalars(rows.where(*within))]

    def ledger(self, since: datetime | None = None, pages: int | None = None) -> Iterator[Payment]:
        rows = select(LedgerRow).execution_options(yield_per=1000)
        if since:
            rows = rows.where(LedgerRow.created_at >= since)
        with sandbox.read() as session:
            yield from map(_payment, session.scalars(rows))

    def _try_card(self, name: str, key: str | None, request: str, work: Work) -> Payment:
        card = _card(name)
        if card.slow:
            time.sleep(self.slow_s)
        payment = _answer(key, f"{request} {name}", work, card.loses_replies)
        if card.slow_reply:
            time.sleep(self.slow_s)
        return payment


def _call(call: str, payment_id: str, key: str | None) -> Payment:
    request = f"{call} {payment_id}"
    return _answer(key, request, lambda session: _apply(call, _find(session, payment_id)))


def _answer(key: str | None, request: str, work: Work, lose_reply: bool = False) -> Payment:
    def do(session: Session) -> keys.Fields:
        return {"payment": asdict(_payment(work(session)))}

    fields = keys.answer(key, request, do, lose_reply)["payment"]
    return Payment(**fields | {"status": Status(fields["status"]), "disputes": ()})


def _try(row: LedgerRow, card: str, return_url: str | None = None) -> LedgerRow:
    _apply("confirm", row, card)
    if _card(card).challenges:
        row.status, row.challenge, row.return_url = Status.NEW, token_hex(8), return_url
        if not return_url:
            row.status = Status.DECLINED
            raise Rejected(f"the bank wants to hear from the customer about {row.id}")
    return row


def _apply(call: str, row: LedgerRow, card: str | None = None) -> LedgerRow:
    allowed, result = MOVES[call]
    if row.status not in allowed or row.refunded_cents:
        state = "refunded" if row.refunded_cents else row.status
        raise Rejected(f"cannot {call} {row.id}, which is {state}")
    row.card = card or row.card
    if row.card and _card(row.card).rejects == call:
        row.status = Status.DECLINED if call == "confirm" else row.status
        raise Rejected(f"the card refused to {call} {row.id}")
    row.status = result
    row.refunded_cents = row.amount_cents if call == "refund" else 0
    return row


def _open(session: Session, order_id: str, amount_cents: int) -> LedgerRow:
    row = LedgerRow(id=f"pi_{token_hex(12)}", order_id=order_id, amount_cents=amount_cents)
    session.add(row)
    session.flush()
    return row


def _find(session: Session, payment_id: str) -> LedgerRow:
    if row := session.get(LedgerRow, payment_id, with_for_update=True):
        return row
    raise Rejected(f"there is no payment {payment_id}")


def _card(name: str | None) -> Card:
    return CARDS.get(name or "", UNKNOWN_CARD)


def _payment(row: LedgerRow) -> Payment:
    payment = Payment(row.id, row.order_id, row.amount_cents, row.status, row.refunded_cents)
    if row.status is Status.NEW and row.return_url:
        url = urljoin(row.return_url, f"/sandbox/bank/{row.id}/{row.challenge}")
        return replace(payment, status=Status.REQUIRES_ACTION, action_url=url)
    if row.dispute:
        return replace(payment, disputes=(refunds.dispute_of(row),))
    processes = row.status is Status.AUTHORIZED and _card(row.card).processes
    if processes and now() < row.created_at + PROCESSING:
        return replace(payment, status=Status.PROCESSING)
    if row.status is Status.DECLINED:
        return replace(payment, decline_code=_card(row.card).decline_code)
    return payment
