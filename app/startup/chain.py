"""Reading the saga's steps from `tasks/chain.py`, and refusing one that is only half added."""

import os
from collections.abc import Iterator
from typing import Any

from celery import Celery
from celery.canvas import Signature

from app.audit import RULES
from app.migrate import MIGRATIONS
from app.progress.plan import Plan, step_for
from app.settings import BadSettings
from steps.orders.models import Saga, State, Undo
from steps.snapshot import OrderSnapshot
from tasks.chain import messages_for
from tasks.compensation import PIVOT
from tasks.services import SERVICES

ANY_ORDER = OrderSnapshot(id="0", quantities={}, total_cents=0, payment_method="")


def load_plan(celery: Celery) -> Plan:
    """What the pages show."""
    if problems := [*_steps(), *_undos(), *_services()]:
        raise BadSettings(" ".join([*problems, "See docs/adding-a-step.md."]))
    steps = [step_for(task) for task in _tasks(State.STARTED) + _tasks(State.COMPLETED)]
    return Plan(steps, [step_for(task, flag) for task, flag in reversed(_undos_and_flags())])


def _links(message: Signature[Any]) -> list[Signature[Any]]:
    return list(getattr(message, "tasks", [message]))


def _tasks(state: State) -> list[str]:
    return [link["task"] for each in messages_for(state, ANY_ORDER) for link in _links(each)]


def _undos_and_flags() -> list[tuple[str, Undo]]:
    chains = map(_links, messages_for(State.COMPENSATING, ANY_ORDER))
    return [(links[0]["task"], links[-1]["args"][-1]) for links in chains]


def _service(task: str) -> str:
    return task.partition(".")[0]


def _steps() -> Iterator[str]:
    chained = _tasks(State.STARTED)
    rest = chained[chained.index("orders.approve") + 1 :]
    if _tasks(State.PAYMENT_APPROVED) != rest:
        yield f"For PAYMENT_APPROVED, messages_for must send one chain of {', '.join(rest)}."
    undoing = {"orders", *(_service(task) for task, _ in _undos_and_flags())}
    pivot = next(at for at, task in enumerate(chained) if task.endswith(f".{PIVOT}"))
    for task in chained[:pivot]:
        if _service(task) not in undoing:
            yield f"{task} comes before the pivot, so it needs an undo."


def _undos() -> Iterator[str]:
    reported = [flag for _, flag in _undos_and_flags()]
    for undo in Undo:
        if (times := reported.count(undo)) != 1:
            yield f"One undo must report Undo.{undo.name}, and {times} do."
        if not hasattr(Saga, undo.column):
            yield f"Saga needs the column {undo.column}."


def _services() -> Iterator[str]:
    for name in {_service(task) for state in State for task in _tasks(state)} - set(SERVICES):
        yield f"The {name} service is not in SERVICES of tasks/services.py."
    drafting = "FLASK_RUN_FROM_CLI" in os.environ  # `flask revise` has to start without one
    for name in SERVICES:
        if name not in RULES:
            yield f"The {name} service has no entry in RULES of app/audit/__init__.py."
        if not (drafting or any((MIGRATIONS / name).glob("*.py"))):
            yield f"The {name} service has no migration. Draft one with `flask --app app revise`."
