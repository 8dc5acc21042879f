"""What the steps have done, at the stages where they do not write it down themselves.

Before the inbox, taking stock leaves no row that names its order, so the timeline could not say
that it had happened. `up` watches the stock table and the provider, and keeps a file for each.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from flask import Flask, current_app, g, has_app_context
from sqlalchemy import Connection, Engine, event

from app.progress.plan import Outcome, Plan, Step
from app.progress.records import Records
from steps.orders.models import Order
from steps.outcomes import DONE
from steps.provider import Payment, Provider
from tasks.dead_letters import MAIL

STOCK_MOVES = {"available=(stock.available - ": "take", "sold=(stock.sold - ": "put_back"}
PROVIDER_CALLS = ("charge", "refund")


def witness_steps(app: Flask, folder: Path) -> None:
    plan: Plan = app.extensions["plan"]
    if any(step.record == "take" for step in plan.steps):
        folder.mkdir(exist_ok=True)
        app.extensions["plan"] = WitnessedPlan(plan.steps, plan.undos, plan, folder)
        app.extensions["provider"] = WitnessedProvider(app.extensions["provider"], folder)
        event.listen(Order, "after_insert", _remember_the_order)
        event.listen(Engine, "after_cursor_execute", _remember_the_move)
        event.listen(Engine, "commit", partial(_record_the_move, folder))
        event.listen(Engine, "rollback", lambda connection: connection.info.pop("moved", None))


@dataclass(frozen=True)
class WitnessedPlan(Plan):
    recorded: Plan
    folder: Path

    def steps_for(self, records: Records) -> tuple[Step, ...]:
        """The first lessons have no tasks, and send no mail."""
        tasks = current_app.extensions["celery"].tasks
        return tuple(step for step in self.steps if step.task != MAIL or MAIL in tasks)

    def undos_for(self, records: Records) -> list[Step]:
        undos = super().undos_for(records)
        return [undo for undo in undos if records.saga or self.outcome(undo, records)]

    def outcome(self, action: Step, records: Records) -> Outcome | None:
        seen = (self.folder / f"{records.order.id}.{action.record}").exists()
        return self.recorded.outcome(action, records) or (Outcome(DONE, None) if seen else None)


@dataclass
class WitnessedProvider:
    provider: Provider
    folder: Path

    def __getattr__(self, name: str) -> Any:
        return partial(self._call, name) if name in PROVIDER_CALLS else getattr(self.provider, name)

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Payment:
        payment: Payment = getattr(self.provider, name)(*args, **kwargs)
        if payment.order_id.isalnum():
            (self.folder / f"{payment.order_id}.{name}").touch()
        return payment


def _remember_the_order(_mapper: object, _connection: object, order: Order) -> None:
    """A task has `g.order_id` already. The first lessons sell within the request."""
    g.order_id = order.id


def _remember_the_move(connection: Connection, cursor: Any, statement: str, *_: object) -> None:
    if statement.startswith("UPDATE stock") and cursor.rowcount and has_app_context():
        for words, record in STOCK_MOVES.items():
            if words in statement and "order_id" in g:
                connection.info["moved"] = f"{g.order_id}.{record}"


def _record_the_move(folder: Path, connection: Connection) -> None:
    if name := connection.info.pop("moved", None):
        (folder / name).touch()
