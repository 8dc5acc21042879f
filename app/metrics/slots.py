"""A replication slot, such as Debezium's, keeps the server's log until its reader has read it."""

from collections.abc import Iterator

from prometheus_client.core import Metric
from sqlalchemy import text
from sqlalchemy.orm import Session

from app.metrics.gauges import gauge_by
from steps.orders.models import orders

# A slot that the server has given up on has no position, and keeps nothing.
SLOTS = text("""
    SELECT slot_name, active::int, coalesce(pg_current_wal_lsn() - restart_lsn, 0)::bigint
    FROM pg_replication_slots WHERE database = current_database()
""")


def collect(session: Session) -> Iterator[Metric]:
    connection = session.connection(bind_arguments={"bind": orders.engine})
    slots = connection.execute(SLOTS).all() if connection.dialect.name == "postgresql" else []
    active = {name: is_active for name, is_active, _ in slots}
    kept = {name: size for name, _, size in slots}
    yield gauge_by("sagashop_slot_active", "Whether a reader is connected.", "slot", active, active)
    yield gauge_by("sagashop_slot_kept_bytes", "The log that is kept for it.", "slot", kept, kept)
