"""Reading a case: the facts about it, and which mends would change anything."""

from app.audit import refunds, rules
from app.audit.cases import Case
from app.reconcile.facts import Facts, Mend
from steps.inventory import models as inventory
from steps.inventory.models import HoldState
from steps.orders.models import Intervention, Refund, State
from steps.outcomes import DONE, Reason
from steps.payments import models as payments
from steps.provider import Payment, RefundStatus, Status
from steps.tables import InboxColumns

OPEN = Status.REQUIRES_ACTION, Status.AUTHORIZED
REACH = {  # how far a payment has got
    Status.NEW: 0,
    **dict.fromkeys((Status.DECLINED, Status.CANCELLED), 1),
    **dict.fromkeys((Status.PROCESSING, *OPEN), 2),
    Status.CAPTURED: 3,
}


def facts_of(case: Case) -> Facts:
    given_back = sum(
        each.amount_cents
        for each in (case.refunded_cents and case.refunds_at_provider) or ()
        if (each.reference or "").startswith("void-") and each.status is not RefundStatus.FAILED
    )
    closed = {each.status for each in case.payments} - {Status.NEW} == {Status.CANCELLED}
    return Facts(
        state=case.saga.state if case.saga else None,
        total_cents=case.order.total_cents if case.order else None,
        captures=len(case.captured),
        paid_cents=case.taken_cents - given_back,
        kept_cents=case.kept_cents,
        undone=bool(given_back) or closed or any(row.undone_at for row in _inboxes(case)),
    )


def is_needed(mend: Mend, case: Case) -> bool:
    order, hold = case.order, case.hold
    # A payment that no database knows may be another deployment's, in the same account.
    ours = bool(order or any(map(case.all, rules.TABLES)))
    match mend:
        case Mend.LINK_PAYMENT:
            return bool((ours or case.kept_cents) and (unlinked(case) or unrecorded_steps(case)))
        case Mend.CONFIRM | Mend.CANCEL:
            return bool(case.saga and case.saga.state in (State.STARTED, State.PAYMENT_APPROVED))
        case Mend.SELL_STOCK:
            return bool(order) and not (hold and hold.state is HoldState.COMMITTED)
        case Mend.RECORD_REFUNDS:
            checks = refunds.sums, refunds.each_refund, refunds.each_dispute
            differs = order and any(any(check(case, order)) for check in checks)
            return bool(differs or forgotten_returns(case) or _still_requested(case))
        case Mend.RETURN_STOCK:
            return bool(missing_returns(case))
        case Mend.VOID_PAYMENT:
            still_open = any(each.status in OPEN for each in case.payments)
            return ours and (still_open or "void" not in _done(case, payments.InboxRow))
        case Mend.RELEASE_STOCK:
            return ours and "release" not in _done(case, inventory.InboxRow)
        case Mend.WRITE_OFF:
            written_off = case.all(Intervention) and "release" in _done(case, inventory.InboxRow)
            return ours and not order and not written_off


def unlinked(case: Case) -> Payment | None:
    """The payment that got furthest, if it got further than the one that payments knows."""
    linked = [each for each in case.payments if case.link and each.id == case.link.payment_id]
    furthest = max([*linked, *case.payments], key=lambda each: REACH[each.status], default=None)
    return furthest if furthest and furthest not in linked and REACH[furthest.status] else None


def unrecorded_steps(case: Case) -> list[str]:
    """The steps that the provider shows to be done, and that payments' inbox has forgotten."""
    state = case.saga and case.saga.state
    if state in (State.COMPENSATING, State.CANCELLED) or "void" in _done(case, payments.InboxRow):
        return []
    steps = ["authorize"] if state is State.PAYMENT_APPROVED and case.payments else []
    if case.order and case.taken_cents == case.order.total_cents and case.captured:
        steps = ["authorize", "capture"]
    return [step for step in steps if step not in _done(case, payments.InboxRow)]


def forgotten_returns(case: Case) -> list[Refund]:
    """Refunds that were recorded from the provider, which does not know what they put back."""
    returned = (case.hold and case.hold.returned) or {}
    return [each for each in case.all(Refund) if each.id in returned and not each.restock]


def missing_returns(case: Case) -> list[Refund]:
    done = _done(case, inventory.InboxRow)
    due = (each for each in case.all(Refund) if each.paid_at and each.restock)
    return [each for each in due if f"return {each.id}" not in done]


def reason_to_cancel(case: Case) -> Reason:
    """A step's stored refusal. With none, all that is known is that the order never finished."""
    outcomes = {row.outcome for row in _inboxes(case)}
    return next((reason for reason in Reason if reason in outcomes), Reason.TIMED_OUT)


def _inboxes(case: Case) -> list[InboxColumns]:
    return [*case.all(inventory.InboxRow), *case.all(payments.InboxRow)]


def _still_requested(case: Case) -> bool:
    made = {each.reference for each in case.refunds_at_provider or ()}
    return any(each.id in made and not each.provider_id for each in case.all(Refund))


def _done(case: Case, inbox: type[InboxColumns]) -> set[str]:
    return {row.step for row in case.all(inbox) if row.outcome == DONE}
