"""Two states that the lab cannot play its way to, and so writes into the orders database."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sqlalchemy import inspect, select, update

from steps.orders.models import OutboxRow, Saga, orders

# What two weeks add up to, with a try every second, or a re-send every four minutes.
ATTEMPTS, RESENDS = 1_200_000, 5000


def count_many_more_tries() -> None:
    """Whatever has been counting its tries has now made a great many."""
    with orders.begin() as session:
        session.execute(update(OutboxRow).where(OutboxRow.attempts > 0).values(attempts=ATTEMPTS))
        session.execute(update(Saga).where(Saga.resends > 0).values(resends=RESENDS))


def uncommit_a_row() -> Callable[[], None] | None:
    """Take the last unsent row but one out of the outbox. The result commits it, with its id."""
    unsent = select(OutboxRow).filter_by(sent_at=None).order_by(OutboxRow.id.desc())
    with orders.begin() as session:
        if not (row := session.scalar(unsent.offset(1).limit(1))):
            return None
        values = {each.key: getattr(row, each.key) for each in inspect(OutboxRow).column_attrs}
        session.delete(row)
    return partial(_commit, values)


def _commit(values: dict[str, Any]) -> None:
    with orders.begin() as session:
        session.add(OutboxRow(**values))
