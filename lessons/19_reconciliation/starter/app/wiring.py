"""What is switched on: the routes, the modules that define tasks, and beat's jobs."""

from app import cancel_routes
from app.refunds import api as refunds_api
from app.refunds import pages as refunds_pages
from app.routes import BASIC_ROUTES
from app.sandbox import bank, dashboard
from app.webhooks import endpoint
from steps.context import Timing
from tasks import chain, compensation, expiry, outbox, purge, refunds, review, sweep

BLUEPRINTS = [
    *BASIC_ROUTES,
    cancel_routes.blueprint,
    endpoint.blueprint,
    bank.blueprint,
    refunds_api.blueprint,
    refunds_pages.blueprint,
    dashboard.blueprint,
]
TASK_MODULES = [chain, compensation, expiry, outbox, purge, refunds, review, sweep]


def beat_jobs(timing: Timing) -> dict[str, float]:
    """Each job's task name, and the seconds between its runs."""
    return {
        "orders.relay_outbox": 0.5,
        "orders.purge": 60,
        "orders.sweep": timing.sweep_interval_s,
        "inventory.expire_holds": timing.sweep_interval_s,
        "payments.review_account": 15 * 60,
    }
