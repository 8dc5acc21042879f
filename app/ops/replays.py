"""What came of each replay. Sending a message says nothing yet about whether it worked."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import select

from app.ops.letters import PAY_REFUND, REFUND_MAIL
from app.progress import Progress, progress_of_each
from app.progress.interventions import Act
from app.web.outages import read_rows
from steps.clock import from_now
from steps.orders.models import Intervention, Order, RefundState, orders
from steps.tables import DeadLetterColumns
from tasks.services import service_of

SHOWN, SHOWN_FOR_S = 5, 3600


class Outcome(NamedTuple):
    text: str
    tone: str


FAILED = Outcome("It failed again", "bad")
WAITING = Outcome("It has not finished yet", "pending")
WENT_THROUGH = Outcome("It went through", "good")
NOT_PARKED = Outcome("It was sent, and is not parked again", "pending")
UNKNOWN = Outcome("Its outcome cannot be read just now", "warn")


def latest_replays() -> Iterator[tuple[Intervention, Outcome]]:
    recent = select(Intervention).filter_by(action=Act.REPLAYED)
    recent = recent.where(Intervention.at > from_now(-SHOWN_FOR_S)).order_by(Intervention.at.desc())
    replays = read_rows(orders, recent.limit(SHOWN)) or []
    theirs = select(Order).where(Order.id.in_([each.order_id for each in replays]))
    by_order = {each.order.id: each for each in progress_of_each(read_rows(orders, theirs) or [])}
    return ((each, outcome_of(each, by_order.get(each.order_id))) for each in replays)


def outcome_of(replay: Intervention, progress: Progress | None) -> Outcome:
    """`progress` is None for a message that belongs to no order."""
    service, key = service_of(str(replay.task)), {"order_id": replay.order_id, "task": replay.task}
    letters = read_rows(service.database, select(service.dead_letters).filter_by(**key))
    if not letters:
        return UNKNOWN
    later = select(Intervention.key).filter_by(**key).where(Intervention.at > replay.at)
    if not letters[0].closed_at or read_rows(orders, later):  # only an open letter can be acted on
        return FAILED
    return _result(letters[0], progress) if progress else NOT_PARKED


def _result(letter: DeadLetterColumns, progress: Progress) -> Outcome:
    for refund in progress.records.refunds:
        if refund.id == letter.refund_id:
            paid, mailed = refund.state is not RefundState.REQUESTED, bool(refund.mailed_at)
            done = {PAY_REFUND: paid, REFUND_MAIL: mailed}.get(letter.task_name, not refund.due_at)
            return WENT_THROUGH if done else WAITING
    if any(entry.task == letter.task for entry in progress.waiting_for):
        return WAITING
    ran = any(entry.task == letter.task and entry.at for entry in progress.steps + progress.undos)
    return WENT_THROUGH if ran else NOT_PARKED
