"""The inbox: without it, a message that is delivered twice does its work twice.

It is keyed by order and step, because a message that is sent again has a new id.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sqlalchemy import update
from sqlalchemy.orm import Session

from steps.clock import now
from steps.database import Database, insert_new
from steps.outcomes import DONE, Reason, Refused, Undone
from steps.snapshot import OrderSnapshot
from steps.tables import InboxColumns

Effect = Callable[[Session, OrderSnapshot], None]
Step = Callable[[OrderSnapshot], None]


@dataclass(frozen=True)
class Inbox:
    database: Database
    table: type[InboxColumns]

    def handles(self, step: str) -> Callable[[Effect], Step]:
        """Make a step out of a function that changes this service's database."""

        def decorate(effect: Effect) -> Step:
            return partial(self.run, step, effect)

        return decorate

    def run(self, step: str, effect: Effect, order: OrderSnapshot) -> None:
        """Commit the effect together with its outcome, or repeat the first outcome."""
        try:
            with self.database.begin() as session:
                if insert_new(session, self.table, order_id=order.id, step=step, outcome=DONE):
                    return effect(session, order)
        except Refused as refusal:
            return self.record(order.id, step, refusal.reason, **refusal.details)
        self.recall(order.id, step)

    def record(self, order_id: str, step: str, outcome: str, **details: object) -> None:
        """Store an outcome unless one is there already, then act on the one that is stored."""
        row = {"order_id": order_id, "step": step, "outcome": outcome, **details}
        with self.database.begin() as session:
            first = insert_new(session, self.table, **row)
        if not first or outcome != DONE:
            self.recall(order_id, step)

    def recall(self, order_id: str, step: str) -> bool:
        """True if the step is done, False if it has no outcome yet. A refusal is raised again."""
        with self.database.read() as session:
            row = session.get(self.table, (order_id, step))
        if row and row.undone_at:
            raise Undone(step)
        if row and row.outcome != DONE:
            raise Refused(Reason(str(row.outcome)))
        return row is not None

    def leave_tombstone(self, session: Session, order_id: str, step: str) -> None:
        """From this commit on, the step raises Undone instead of running. This writes the
        step's own row, so a step that is running now commits first or not at all."""
        insert_new(session, self.table, order_id=order_id, step=step)
        row = update(self.table).filter_by(order_id=order_id, step=step, undone_at=None)
        session.execute(row.values(undone_at=now()))
