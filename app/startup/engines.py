"""Connection settings for SQLite and PostgreSQL."""

import sqlite3
from typing import Any

from kombu.utils.json import dumps
from sqlalchemy import Connection, Engine, event

from app.limits.bulkhead import BulkheadPool
from app.startup.database_tls import verifying
from app.startup.round_trips import read_without_transactions

SQLITE_BUSY_TIMEOUT_S = 30
POOL_SIZE = 16  # opened on demand; past this, a connection is closed after each use
# Seconds. These find a connection that a firewall has dropped, while it is still idle.
KEEPALIVES = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}


def engine_options(url: str, worker: bool = False, bulkhead: bool = False) -> dict[str, Any]:
    """A request tests its connection first. A task that meets a dead one is simply retried."""
    # Celery's own encoder, so that a message reads the same from a table as from the broker.
    common = {"url": url, "json_serializer": dumps, "hide_parameters": True}
    if url.startswith("sqlite"):
        return common | {"connect_args": {"timeout": SQLITE_BUSY_TIMEOUT_S}}
    pool: dict[str, Any] = {"pool_size": POOL_SIZE, "pool_pre_ping": not worker}
    if bulkhead:
        pool["poolclass"] = BulkheadPool
    connecting = {"connect_timeout": 2, **KEEPALIVES, **verifying(url)}
    return common | pool | {"connect_args": connecting}


def prepare(engine: Engine, timeout_s: float) -> None:
    serialize_sqlite_writers(engine)
    if engine.dialect.driver == "psycopg":
        from app.limits.postgres import limit_waits  # psycopg is slow to import

        limit_waits(engine, timeout_s)
        read_without_transactions(engine)


def serialize_sqlite_writers(engine: Engine) -> None:
    """SQLite ignores FOR UPDATE, so a transaction takes the write lock before its first read."""
    if engine.dialect.name == "sqlite":
        event.listen(engine, "connect", _connect)
        event.listen(engine, "begin", _begin)


def _connect(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # or the driver begins at the first write
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")


def _begin(connection: Connection) -> None:
    reading = connection.get_execution_options().get("reading")
    connection.exec_driver_sql("BEGIN" if reading else "BEGIN IMMEDIATE")
