"""Reconciling one order. It is read afresh before each mend, since the shop may be selling."""

from contextlib import suppress
from secrets import token_hex

from sqlalchemy import delete

from app.audit import Damage, Finding
from app.audit.account import Account
from app.audit.cases import UNREADABLE, Batch, Case
from app.audit.judge import judge
from app.progress.interventions import Act, record
from app.reconcile import mends, report
from app.reconcile.decide import decide
from app.reconcile.differences import facts_of, is_needed
from app.reconcile.facts import Mend
from steps.clock import now
from steps.context import provider
from steps.orders.models import Intervention, orders
from steps.outcomes import PermanentError, Reason, Refused, Undone
from steps.provider import Payment, Rejected, patiently

FOR_THE_WORKERS = Damage.STUCK, Damage.NOT_MAILED
NEVER_MENDED = Damage.CHARGED_TWICE, Damage.PAID_FOR_NOTHING


def planned(case: Case) -> list[Mend]:
    with suppress(*UNREADABLE):  # the audit names such an order, and a person looks at it
        if not (case.paid_elsewhere or case.moved_since or bool(case.order) != bool(case.saga)):
            return [mend for mend in decide(facts_of(case)) if is_needed(mend, case)]
    return []


def is_lost(case: Case) -> bool:
    with suppress(*UNREADABLE):
        return case.order is None
    return False


def read_again(case: Case) -> Case:
    """The provider first, as in the audit."""
    asked_at, payments = now(), list[Payment]()
    ids = {each.id for each in case.payments}
    with suppress(*UNREADABLE):
        link = _rows_again(case).link
        ids |= {link.payment_id} if link and link.payment_id else set()
    for payment_id in sorted(ids):
        with suppress(Rejected):
            payments.append(patiently(provider.retrieve, payment_id))
    ours = [each for each in payments if each.order_id == case.id]
    return Case(case.id, ours, Batch([case.id], Account(None), asked_at))


def mend(case: Case) -> tuple[list[Mend], bool]:
    """The mends that were made, and whether inventory had too few units for another."""
    made: list[Mend] = []
    while todo := [each for each in planned(case) if each not in made]:
        try:
            _make(todo[0], case)
        except Refused as refusal:
            return made, refusal.reason is Reason.OUT_OF_STOCK
        except (Undone, PermanentError):
            break
        made.append(todo[0])
        case = read_again(case)
    return made, False


def for_a_person(case: Case, still_to_mend: bool) -> list[Finding]:
    """While mends are still to be made, most findings will go away by themselves."""
    findings = [each for each in judge(case) if each.damage not in FOR_THE_WORKERS]
    return [each for each in findings if each.damage in NEVER_MENDED or not still_to_mend]


def decision_on(findings: list[Finding]) -> str | None:
    decisions = (report.DECISIONS.get(each.damage, report.BY_HAND) for each in findings)
    return " ".join(dict.fromkeys(decisions)) or None


def _make(mend: Mend, case: Case) -> None:
    """The history is written first, so that a run which is killed hides nothing that it did."""
    key = token_hex(16)
    with orders.begin() as session:
        record(session, case.id, Act.RECONCILED, mend, key)
    try:
        mends.make(mend, case)
    except (Refused, Undone, PermanentError):
        with orders.begin() as session:
            session.execute(delete(Intervention).filter_by(key=key))
        raise


def _rows_again(case: Case) -> Case:
    return Case(case.id, case.payments, Batch([case.id], case.batch.account, case.asked_at))
