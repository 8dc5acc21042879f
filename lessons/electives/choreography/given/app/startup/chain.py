"""The steps that the pages show. They are the shop's, without the approval of a stored saga."""

from celery import Celery

from app.progress.plan import STEPS, UNDOS, Plan


def load_plan(celery: Celery) -> Plan:
    return Plan([step for step in STEPS if step.function != "approve"], UNDOS)
