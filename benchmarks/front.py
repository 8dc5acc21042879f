"""What runs in the processes that take orders, in place of the web server.

They skip HTTP, which costs every contender the same and would blur the differences. The
app is imported late, because a lesson's stage has to be chosen first.
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flask import Flask

from benchmarks.load import PRICE_CENTS, SKUS, STOCK, Purchase

THREADS = 4
DBOS_THREADS = 4  # unbounded by default, which would outrun its connection pool in a burst


@dataclass
class Front:
    app: Flask
    submit: Callable[[Any, str], object]


front: Front


def start(contender: str, environment: dict[str, str], folder: Path, dbos_url: str) -> int:
    """Become one of the contender's front processes, and return the process id."""
    global front
    os.chdir(folder)  # away from any .env, which could name a real provider or mail server
    os.environ.clear()
    os.environ.update(environment)
    if contender == "monolith":
        from workshop.course.stages import activate

        activate("01_transaction", "after")
    from app import create_app

    app = create_app(worker=contender in ("dbos", "plain"))  # their steps run here
    front = Front(app, _entry_point(contender, app, dbos_url))
    return os.getpid()


def _entry_point(contender: str, app: Flask, dbos_url: str) -> Callable[[Any, str], object]:
    if contender == "dbos":
        from benchmarks.engine import launch

        return launch(app, dbos_url, str(os.getpid()), DBOS_THREADS)
    if contender == "plain":
        from benchmarks.calls import checkout_with

        return checkout_with(lambda step: step)
    from app.orders import accept_order

    return accept_order


def open_shop() -> None:
    from app.catalogue import NewProduct, add_product
    from app.migrate import migrate

    with front.app.app_context():
        migrate()
        for sku in SKUS:
            add_product(NewProduct(sku=sku, name=sku, price_cents=PRICE_CENTS, quantity=STOCK))


def buy(purchases: list[Purchase], start_at: float, may_refuse: bool) -> dict[str, float]:
    """Submit each purchase when it is due, and return when that was for those accepted, by key."""
    from app.web.problems import Problem
    from steps.orders.requests import OrderRequest

    def submit(purchase: Purchase) -> tuple[str, float] | None:
        due = start_at + purchase.after_s
        time.sleep(max(0, due - time.time()))
        try:
            with front.app.app_context():
                front.submit(OrderRequest.model_validate(purchase.body), purchase.key)
        except Problem as problem:
            if may_refuse and problem.status == 503:
                return None
            raise RuntimeError(f"an order was refused: {problem}") from None
        return purchase.key, due

    with ThreadPoolExecutor(THREADS) as threads:
        return dict(filter(None, threads.map(submit, purchases)))


def audit() -> tuple[int, list[str]]:
    """How many orders the full audit read, and what it found."""
    from app.audit import audit

    with front.app.app_context():
        report = audit(live=False)
    return report.orders, [finding.text for finding in report.findings]


def reconcile() -> tuple[int, list[str]]:
    """How many orders the plan covers, and those that it names."""
    from app.reconcile import reconcile

    with front.app.app_context():
        plan = reconcile(apply=False, live=False)
    return plan.orders, [item.subject for item in plan.items]
