"""Records, put into words. A step is shown as done only if a service wrote that down."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from app.progress.plan import OVERTAKEN, START_UNDOING, Step, plan
from app.progress.records import Records
from steps.orders.models import OrderStatus
from steps.outcomes import DONE, Reason


class Mark(StrEnum):
    DONE = "done"
    REFUSED = "refused"  # the step said no
    UNDONE = "undone"  # an undo that has finished
    UNNEEDED = "unneeded"  # an undo that ran, and found nothing to undo
    WAITING = "waiting"  # the next thing to happen
    PARKED = "parked"  # its message is a dead letter
    AHEAD = "ahead"  # its turn has not come
    SKIPPED = "skipped"  # it never ran, and never will
    UNKNOWN = "unknown"  # no record says what became of it


@dataclass(frozen=True)
class Entry:
    task: str
    label: str
    mark: Mark = Mark.AHEAD
    at: datetime | None = None
    note: str = ""

    @property
    def service(self) -> str:
        return self.task.partition(".")[0]


REFUSALS: dict[str, str] = {
    Reason.OUT_OF_STOCK: "Not enough in stock",
    Reason.CARD_DECLINED: "The card was declined",
    Reason.AMOUNT_REFUSED: "The provider refused the amount",
    Reason.NOT_PAID_IN_FULL: "The full price was not kept",
    Reason.TIMED_OUT: "Time ran out",
    Reason.CUSTOMER_CANCELLED: "The customer asked to cancel",
}
CHALLENGE_FAILED = "payment_intent_authentication_failure"  # the provider's decline code
EXPIRY = Entry(
    "inventory.expire_holds", "The hold expired", Mark.UNDONE, note="The stock went back on sale"
)


def why_undone(records: Records) -> str:
    if records.cancelled_by_operator:
        return "An operator cancelled it"
    return _refusal(records.reason or "", records)


def _refusal(reason: str, records: Records) -> str:
    code = records.payment and records.payment.decline_code
    if reason == Reason.CARD_DECLINED and code == CHALLENGE_FAILED:
        return "3-D Secure failed"
    return REFUSALS.get(reason, reason)


def steps_of(records: Records) -> list[Entry]:
    accepted = Entry("orders.place", "Accept the order", Mark.DONE, records.order.created_at)
    listed = [accepted, *(_step(each, records) for each in plan.steps_for(records))]
    last = max(index for index, each in enumerate(listed) if each.mark is not Mark.AHEAD)
    past, rest = listed[: last + 1], listed[last + 1 :]
    past = [_unrecorded(each, records) if each.mark is Mark.AHEAD else each for each in past]
    if records.hold_expired:  # before the step that it made fail, if that has run
        past.insert(len(past) - (past[-1].mark is Mark.REFUSED), EXPIRY)
    if _is_being_undone(records):
        return past + [_skipped(each, records) for each in rest]
    return past + [_next(each, records) for each in rest[:1]] + rest[1:]


def undos_of(records: Records) -> list[Entry]:
    """An undo that ran is listed even if the order went on: that would be worth seeing."""
    undos = [_undo(each, records) for each in plan.undos_for(records)]
    ahead = [each for each in undos if each.mark is Mark.AHEAD]
    if not _is_being_undone(records):
        return [each for each in undos if each not in ahead]
    end = Entry("orders.record_undo", "Cancel the order")
    if records.order.status is OrderStatus.CANCELLED:
        end = replace(end, mark=Mark.UNDONE, at=records.order.finished_at)
    # Once they have been started, the undos run side by side.
    due = [each for each in ahead if each.task == START_UNDOING.task] or ahead or [end]
    return [_next(each, records) if each in due else each for each in (*undos, end)]


def _is_being_undone(records: Records) -> bool:
    status = records.order.status
    return status is OrderStatus.CANCELLED or (
        status is OrderStatus.PENDING and bool(records.reason)
    )


def _step(step: Step, records: Records) -> Entry:
    entry = Entry(step.task, step.label, note=step.note)
    if not (outcome := plan.outcome(step, records)):
        return entry
    if outcome.result == DONE:
        return replace(entry, mark=Mark.DONE, at=outcome.at)
    if outcome.result == OVERTAKEN:
        return replace(entry, mark=Mark.UNKNOWN, note="It was under way when its undo came")
    return replace(entry, mark=Mark.REFUSED, at=outcome.at, note=_refusal(outcome.result, records))


def _undo(undo: Step, records: Records) -> Entry:
    entry, outcome = Entry(undo.task, undo.label), plan.outcome(undo, records)
    if not (outcome or (records.saga and undo.flag in records.saga.undone)):
        return entry
    entry = replace(entry, mark=Mark.UNDONE, at=outcome.at if outcome else None)
    if undo is START_UNDOING:
        return replace(entry, note=why_undone(records))
    if entry.service in records.unread or plan.had_work(undo, records):
        return entry
    return replace(entry, mark=Mark.UNNEEDED, note="There was nothing to undo")


def _next(entry: Entry, records: Records) -> Entry:
    """It is this entry's turn, unless it has happened already."""
    if entry.mark is not Mark.AHEAD:
        return entry
    if entry.task in records.letters:
        return replace(entry, mark=Mark.PARKED, note="Parked until a person looks at it")
    if entry.task in records.given_up:
        return replace(entry, mark=Mark.SKIPPED, note="It failed, and an operator dismissed it")
    note = f"The {entry.service} database is not answering"
    return replace(entry, mark=Mark.WAITING, note=note if entry.service in records.unread else "")


def _skipped(entry: Entry, records: Records) -> Entry:
    if entry.service in records.unread:
        return _unrecorded(entry, records)
    return replace(entry, mark=Mark.SKIPPED, note="")


def _unrecorded(entry: Entry, records: Records) -> Entry:
    note = "Its record cannot be read just now" if entry.service in records.unread else "No record"
    return replace(entry, mark=Mark.UNKNOWN, note=note)
