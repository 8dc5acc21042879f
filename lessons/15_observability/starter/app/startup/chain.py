"""The steps that the pages show while the lessons are still building the chain."""

from collections.abc import Sequence
from dataclasses import replace

from celery import Celery

from app.progress.plan import STEPS, UNDOS, Outcome, Plan, Step
from app.progress.records import Records
from steps.inventory.models import inventory
from steps.outcomes import DONE, Reason
from steps.payments.models import payments

RELEASE, VOID = UNDOS
PUT_BACK = replace(RELEASE, record="put_back")
REFUND = replace(VOID, label="Refund the card", record="refund")
TAKE = Step(inventory, "take_stock", "Take the stock", "take")
CHARGE = Step(payments, "charge_card", "Charge the card", "charge")
LAST = [step for step in STEPS if step.function in ("complete", "send_confirmation")]


def load_plan(celery: Celery) -> Plan:
    if "inventory.hold_stock" in celery.tasks:
        return Plan([step for step in STEPS if step.task in celery.tasks], UNDOS)
    return TakeAndCharge((TAKE, CHARGE, *LAST), (PUT_BACK, REFUND))


class TakeAndCharge(Plan):
    """Until lesson 13. The early stages have no inbox, so a step leaves less behind."""

    def steps_for(self, records: Records) -> Sequence[Step]:
        """With no saga row, nothing says which steps lie ahead, so only the past is listed."""
        if records.saga:
            return self.steps
        return tuple(s for s in self.steps if s.function == "complete" or self.outcome(s, records))

    def undos_for(self, records: Records) -> list[Step]:
        undos = super().undos_for(records)
        return [undo for undo in undos if records.saga or self.outcome(undo, records)]

    def outcome(self, action: Step, records: Records) -> Outcome | None:
        if recorded := super().outcome(action, records):
            return recorded
        if action is CHARGE and records.payment_id:
            return Outcome(DONE, None)
        if action is CHARGE and records.reason is Reason.CARD_DECLINED:
            return Outcome(Reason.CARD_DECLINED, None)
        if action is TAKE and records.reason is Reason.OUT_OF_STOCK:
            return Outcome(Reason.OUT_OF_STOCK, None)
        return None
