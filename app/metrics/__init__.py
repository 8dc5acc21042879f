"""`/metrics`, for Prometheus.

Every figure is read from the databases when it is asked for. A counter in memory would
know only its own process, and would forget at each restart.
"""

import logging
from collections.abc import Iterator

from flask import Blueprint, Response, current_app
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from app.fallbacks import fallbacks
from app.limits.waits import GLANCE_S, waiting_at_most
from app.metrics import backlog, customers, recent, refunds, sagas, slots
from app.metrics.gauges import gauge_by
from app.ops.auth import token_required
from steps.choices import unknown_choices_as_text
from steps.orders.models import orders
from tasks.services import SERVICES

FROM_ORDERS = [each.collect for each in (sagas, backlog, recent, customers, refunds, slots)]

blueprint = Blueprint("metrics", __name__)
log = logging.getLogger(__name__)


@blueprint.get("/metrics")
@token_required
def metrics() -> Response:
    return Response(generate_latest(Shop()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class Shop(Collector):
    def collect(self) -> Iterator[Metric]:
        """A database that is down has no figures, rather than zeros that look like good news."""
        up = GaugeMetricFamily(
            "sagashop_database_up", "Whether the service's database answered.", labels=["service"]
        )
        parked = GaugeMetricFamily(
            "sagashop_dead_letters", "Parked messages that wait for a person.", labels=["service"]
        )
        for name in SERVICES:
            try:
                letters, others = _read(name)
            except SQLAlchemyError as error:
                log.warning("the %s database gave no metrics: %r", name, error)
                up.add_metric([name], 0)
            else:
                up.add_metric([name], 1)
                parked.add_metric([name], letters)
                yield from others
        yield from (up, parked, _fallbacks())


def _fallbacks() -> Metric:
    found = fallbacks(current_app.extensions["settings"])
    in_use = {setting: int(bool(sentence)) for setting, sentence in found.items()}
    meaning = "Whether the setting is unset, so that a stand-in is in use."
    return gauge_by("sagashop_fallback", meaning, "setting", found, in_use)


def _read(name: str) -> tuple[int, list[Metric]]:
    service = SERVICES[name]
    open_letters = select(func.count()).where(service.dead_letters.closed_at.is_(None))
    parts = FROM_ORDERS if service.database is orders else ()
    with waiting_at_most(GLANCE_S), unknown_choices_as_text(), service.database.read() as session:
        letters = session.execute(open_letters).scalar_one()
        return letters, [metric for collect in parts for metric in collect(session)]
