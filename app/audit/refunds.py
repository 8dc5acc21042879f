"""An order's refunds and disputes, against what the provider has given back."""

from app.audit.cases import Case
from app.audit.findings import Damage, Faults
from app.audit.orders import is_late
from steps import provider
from steps.money import dollars
from steps.orders.models import Dispute, Order, OrderStatus, Origin, Refund, RefundState

UNDECIDED = RefundState.REQUESTED, RefundState.PENDING


def sums(case: Case, order: Order) -> Faults:
    """A refund that is on its way may or may not show at the provider yet."""
    refunds = case.all(Refund)
    alive = [each for each in refunds if RefundState(each.state) is not RefundState.FAILED]
    paid = sum(each.amount_cents for each in alive if each.state is RefundState.SUCCEEDED)
    promised = sum(each.amount_cents for each in alive if each.origin is not Origin.DUPLICATE)
    given = f"the card got {dollars(case.refunded_cents)} back"
    if order.refunded_cents != paid:
        text = f"shows {dollars(order.refunded_cents)} refunded, and has refunds of {dollars(paid)}"
        yield Damage.INCONSISTENT, text
    if case.paid_elsewhere:
        return
    if refunds and case.refunded_cents > promised and order.status is OrderStatus.CONFIRMED:
        yield Damage.REFUNDED_TOO_MUCH, f"has refunds of {dollars(promised)}, and {given}"
    if case.refunded_cents < paid:
        yield Damage.NOT_REFUNDED, f"counts {dollars(paid)} as refunded, and {given}"
    disputed = sum(d.withheld_cents for payment in case.payments for d in payment.disputes)
    if disputed != order.disputed_cents:
        ours, theirs = dollars(order.disputed_cents), dollars(disputed)
        yield Damage.INCONSISTENT, f"shows {ours} disputed, and the provider shows {theirs}"


def progress(case: Case, order: Order) -> Faults:
    """One that is pending at the provider may take days, and is not stuck."""
    for refund in case.all(Refund):
        unfinished = refund.due_at and refund.state is not RefundState.PENDING
        if unfinished and is_late(case, refund.paid_at or refund.created_at):
            amount = dollars(refund.amount_cents)
            yield Damage.STUCK, f"has a refund of {amount} that has not finished"


def each_refund(case: Case, order: Order) -> Faults:
    """Only a confirmed order must know of every refund. An undo records none of its own."""
    if case.paid_elsewhere or case.refunds_at_provider is None:
        return
    theirs = {each.id: each for each in case.refunds_at_provider}
    for ours in case.all(Refund):
        seen = theirs.pop(ours.provider_id or "", None)
        if ours.state is RefundState.REQUESTED and ours.due_at:  # its answer is on the way
            theirs = {id: each for id, each in theirs.items() if each.reference != ours.id}
        if fault := _fault(ours, seen):
            yield Damage.INCONSISTENT, f"has a refund of {dollars(ours.amount_cents)} that {fault}"
    for seen in theirs.values() if order.status is OrderStatus.CONFIRMED else ():
        what = f"a refund of {dollars(seen.amount_cents)} that is {seen.status} at the provider"
        yield Damage.INCONSISTENT, f"has no record of {what}"


def each_dispute(case: Case, order: Order) -> Faults:
    theirs = {dispute.id: dispute for each in case.payments for dispute in each.disputes}
    ours = {each.id: each for each in case.all(Dispute)}
    agree = ours.keys() == theirs.keys() and all(
        (row.amount_cents, row.status) == (theirs[id].amount_cents, theirs[id].status)
        and row.refundable in (None, theirs[id].refundable)
        for id, row in ours.items()
    )
    if not (agree or case.paid_elsewhere):
        yield Damage.INCONSISTENT, "has other disputes on record than the provider has"


def _fault(ours: Refund, seen: provider.Refund | None) -> str | None:
    if ours.state is not RefundState.FAILED and bool(ours.paid_at) == (ours.state in UNDECIDED):
        return f"is {ours.state}, and has {'a' if ours.paid_at else 'no'} time of payment"
    if not seen:
        never_made = ours.state in (RefundState.REQUESTED, RefundState.FAILED)
        return None if never_made and not ours.provider_id else "the provider does not know"
    if ours.amount_cents != seen.amount_cents:
        return f"is for {dollars(seen.amount_cents)} at the provider"
    if ours.state is not RefundState(seen.status) and not (ours.state in UNDECIDED and ours.due_at):
        return f"is {ours.state} here, and {seen.status} at the provider"
    if (ours.origin, ours.id) not in _identities(seen):
        return "has another origin at the provider"
    return None


def _identities(seen: provider.Refund) -> list[tuple[Origin, str]]:
    if seen.reference:
        return [(Origin.SHOP, seen.reference), (Origin.DUPLICATE, seen.id)]
    return [(Origin.PROVIDER, seen.id)]
