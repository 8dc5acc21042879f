"""The demonstration that `/lab` is running, or ran last."""

import threading
from typing import cast

from flask import Flask, current_app
from werkzeug.local import LocalProxy

from app.web.outages import unless_down
from app.web.problems import Problem
from steps.orders.models import Order
from workshop.demos.catalogue import offered
from workshop.demos.run import Run, why_not
from workshop.demos.shop import LiveShop
from workshop.flags import Flags
from workshop.pages import switches

_one_at_a_time = threading.Lock()


def latest() -> Run | None:
    return current_app.extensions.get("demonstration")


def start(lesson_id: str) -> Run | None:
    """Returns the run that is in its way, if one is. So a double click runs it once."""
    if lesson_id not in offered():
        raise Problem(422, "lesson", "this shop has no such demonstration. Reload the lab")
    app, raised = cast(LocalProxy[Flask], current_app)._get_current_object(), Flags.inherited()
    if reason := why_not(app):
        raise Problem(409, "settings", reason)
    with _one_at_a_time:
        if (run := latest()) and not run.finished:
            return run
        switches.mend_all(raised)
        run = app.extensions["demonstration"] = Run(offered()[lesson_id], LiveShop(app, raised))
        run.start()
    return None


def interrupt(button: str) -> None:
    """A verdict is about the script's own fault, so another fault ends the run without one."""
    with _one_at_a_time:
        if run := latest():
            run.stop(f"It was stopped, because “{button}” was pressed while it ran.")


def forget() -> None:
    interrupt("Reset")
    with _one_at_a_time:
        current_app.extensions.pop("demonstration", None)


def with_its_orders_first(recent: list[Order]) -> list[Order]:
    """A demonstration makes its orders older, to let time pass. They still came last."""
    if not (run := latest()):
        return recent
    its = (unless_down("orders database", run.shop.orders) or [])[::-1]
    others = [order for order in recent if order.email != run.shop.email]
    later = [order for order in others if order.created_at > run.started_at]
    return later + its + others[len(later) :]
