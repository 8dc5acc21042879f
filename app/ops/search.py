"""Finding orders. A page starts after an order, not at an offset, so each costs the same."""

import re
from collections import defaultdict

from pydantic import validate_email
from sqlalchemy import ColumnElement, and_, false, func, or_, select, true

from app.ops.letters import open_letters
from app.progress import Progress, progress_of_each
from app.progress.challenges import open_challenges
from app.progress.money_back import UNDECIDED, stuck_refunds
from app.web.outages import read_rows
from app.web.problems import Problem
from steps.clock import from_now
from steps.context import timing
from steps.orders.models import Dispute, Order, OrderStatus, Refund, Saga, State, orders

PAGE = 25
OLDEST = 200  # of each kind of trouble
ID_LENGTH = 32
NEWEST_FIRST = (Order.created_at.desc(), Order.id.desc())
FILTERS = {
    "": "All orders",
    "attention": "Needs attention",
    **{status.value: status.capitalize() for status in OrderStatus},
}


def find(
    text: str, show: str, after: Order | None, before: Order | None = None
) -> tuple[list[Progress], bool]:
    """One page, the newest first, and whether another lies beyond it."""
    text = text.strip().lower()
    query = select(Order).where(_matching(text, show), _showing(show, searching=bool(text)))
    if before:
        later = or_(Order.created_at > before.created_at, Order.id > before.id)
        query = query.where(Order.created_at >= before.created_at, later)
    elif after:
        earlier = or_(Order.created_at < after.created_at, Order.id < after.id)
        query = query.where(Order.created_at <= after.created_at, earlier)
    nearest_first = (Order.created_at, Order.id) if before else NEWEST_FIRST
    found = read_rows(orders, query.order_by(*nearest_first).limit(PAGE + 1)) or []
    return progress_of_each(found[:PAGE][:: -1 if before else 1]), len(found) > PAGE


def needing_attention() -> set[str]:
    """Ids of orders that are parked, disputed, or overdue in a step, their mail or a refund."""
    slow = select(Order.id).where(
        Order.status == OrderStatus.PENDING, Order.created_at < from_now(-timing.resend_after_s)
    )
    ids = read_rows(orders, slow.order_by(Order.created_at).limit(OLDEST)) or []
    ids = list({*ids} - open_challenges(ids).keys())  # those wait for their customers
    unfinished = select(Saga).where(Saga.due_at.is_not(None)).order_by(Saga.due_at)
    sagas = read_rows(orders, unfinished.limit(OLDEST)) or []
    ids += [saga.order_id for saga in sagas if saga.resends and saga.state is State.COMPLETED]
    stuck = select(Refund.order_id).where(stuck_refunds()).order_by(Refund.created_at)
    disputed = select(Dispute.order_id).where(Dispute.status.in_(UNDECIDED))
    for query in (stuck, disputed):
        ids += read_rows(orders, query.limit(OLDEST)) or ()
    parked = select(Order.id).where(Order.id.in_([each.order_id for each in open_letters(OLDEST)]))
    return {*ids, *(read_rows(orders, parked) or ())}


def waiting_by_step() -> dict[tuple[str, str], list[Progress]]:
    """The oldest pending orders, by the service and the step that they wait for."""
    pending = select(Order).filter_by(status=OrderStatus.PENDING).order_by(Order.created_at)
    groups = defaultdict(list)
    for progress in progress_of_each(read_rows(orders, pending.limit(OLDEST)) or []):
        for entry in progress.waiting_for if progress.records.saga else ():
            groups[entry.service, entry.label].append(progress)
    return groups


def _matching(text: str, show: str) -> ColumnElement[bool]:
    if not text:
        return true()
    if "@" in text:
        # lower() keeps the planner off this index: few orders need attention, so it starts there.
        email = func.lower(Order.email) if show == "attention" else Order.email
        return email == _as_stored(text) if text.isprintable() else false()
    if re.fullmatch(f"[0-9a-f]{{4,{ID_LENGTH}}}", text):
        return and_(Order.id >= text, Order.id <= text.ljust(ID_LENGTH, "f"))
    cause = "give a whole e-mail address, or at least the first 4 characters of an order's id"
    raise Problem(422, "search", cause)


def _as_stored(address: str) -> str:
    """An accented domain has several spellings, and an order keeps only one of them."""
    try:
        return validate_email(address)[1].lower()
    except ValueError:
        return address


def _showing(show: str, searching: bool) -> ColumnElement[bool]:
    if show not in FILTERS:
        raise Problem(422, "filter", f"choose one of {', '.join(filter(None, FILTERS))}")
    if show == "attention":
        return Order.id.in_(needing_attention())
    # In a search, lower() keeps the planner off the index by status, which nearly all orders share.
    status = func.lower(Order.status) if searching else Order.status
    return status == show if show else true()
