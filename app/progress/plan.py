"""The steps that an order goes through, and how to tell from the records what each one did."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, cast

from flask import current_app
from werkzeug.local import LocalProxy

from app.progress.records import Records
from steps.database import Database
from steps.inventory.models import inventory
from steps.orders.models import Undo, orders
from steps.outcomes import DONE, Reason
from steps.payments.models import PaymentRow, payments
from tasks.services import service_of


@dataclass(frozen=True)
class Step:
    """What the pages know about a step or an undo of `tasks/chain.py`."""

    service: Database
    function: str
    label: str
    record: str  # shows that it ran: its key in the inbox or, for orders, a timestamp's name
    note: str = ""  # shown under the label
    flag: Undo | None = None  # what an undo reports to the saga

    @property
    def task(self) -> str:
        return f"{self.service.name}.{self.function}"


STEPS = (
    Step(inventory, "hold_stock", "Hold the stock", "hold"),
    Step(payments, "authorize_card", "Authorize the card", "authorize"),
    Step(inventory, "commit_stock", "Commit the hold", "commit"),
    Step(orders, "approve", "Approve", "approved_at", "From here on, it is too late to cancel"),
    Step(payments, "capture_card", "Capture the payment", "capture"),
    Step(orders, "complete", "Confirm the order", "confirmed_at"),
    Step(orders, "send_confirmation", "Send the e-mail", "mailed_at"),
)
UNDOS = (
    Step(inventory, "undo_stock", "Put the stock back", "release", flag=Undo.STOCK),
    Step(payments, "undo_payment", "Void the payment", "void", flag=Undo.PAYMENT),
)
START_UNDOING = Step(orders, "step_refused", "Start undoing", "compensating_at")
OVERTAKEN = "overtaken"  # the undo came during the call, and nothing says how the call ended


def step_for(task: str, flag: Undo | None = None) -> Step:
    """A task that is not listed above has its function's name as its label and its record."""
    function = task.partition(".")[2]
    label = function.replace("_", " ").capitalize()
    unlisted = Step(service_of(task).database, function, label, function, flag=flag)
    return next((each for each in (*STEPS, *UNDOS) if each.task == task), unlisted)


class Outcome(NamedTuple):
    result: str  # "done", "overtaken", or the reason for a refusal
    at: datetime | None


@dataclass(frozen=True)
class Plan:
    steps: Sequence[Step]
    undos: Sequence[Step]

    @property
    def services(self) -> set[str]:
        return {step.service.name for step in self.steps}

    def steps_for(self, records: Records) -> Sequence[Step]:
        """The steps to list on this order's timeline."""
        return self.steps

    def undos_for(self, records: Records) -> list[Step]:
        """The undos to list, if this order is being undone."""
        return [START_UNDOING, *self.undos]

    def had_work(self, undo: Step, records: Records) -> bool:
        """Whether an undo that has run found anything to undo."""
        if undo.record == "release" and records.hold_expired:
            return False
        outcomes = (self.outcome(s, records) for s in self.steps if s.service is undo.service)
        return any(each and each.result in (DONE, OVERTAKEN) for each in outcomes)

    def outcome(self, action: Step, records: Records) -> Outcome | None:
        """None if the service has written nothing down about it."""
        if action.service is orders:
            holder = records.order if hasattr(records.order, action.record) else records.saga
            at = getattr(holder, action.record, None)
            return Outcome(DONE, at) if at else None
        row = records.inbox.get((action.service.name, action.record))
        if row and not row.outcome and action.service is payments:
            return _as_its_undo_found_it(records.payment)
        return Outcome(row.outcome, row.at) if row and row.outcome else None


def _as_its_undo_found_it(payment: PaymentRow | None) -> Outcome | None:
    """A tombstone keeps an authorization from storing its answer, though it may have had one."""
    if not (payment and payment.payment_id):
        return None
    if payment.authorized_at:
        return Outcome(DONE, None)
    return Outcome(Reason.CARD_DECLINED if payment.decline_code else OVERTAKEN, None)


plan = cast(Plan, LocalProxy(lambda: current_app.extensions["plan"]))
