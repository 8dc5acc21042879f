"""A shop that added a step to release 2 has that step's undo in the list `other_undos`."""

import json

import pytest
from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import text

from app.migrate import alembic_config
from steps.orders.models import orders
from tests.real.conftest import postgres
from tests.real.shop import Shop, databases_on

__all__ = ["postgres"]

WHEN = "2026-01-01 00:00:00"
REPORTED = {"both": ["gift", "parcel"], "similar": ["gift", "parcel_2"], "none": None}


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def connection(request, tmp_path):
    urls = databases_on(request.getfixturevalue("postgres")) if request.param != "sqlite" else {}
    with Shop(tmp_path, **urls), orders.engine.connect() as connection:
        command.upgrade(alembic_config(orders, connection), "orders_0005")
        for name, flags in REPORTED.items():
            values = {"id": name, "at": WHEN, "flags": json.dumps(flags)}
            for statement in (
                "orders (id, email, key, payment_method, total_cents, status, created_at)"
                " VALUES (:id, '', '', '', 1, 'pending', :at)",
                "sagas (order_id, state, deadline, resends, compensating_at, other_undos)"
                " VALUES (:id, 'COMPENSATING', :at, 0, :at, :flags)",
            ):
                connection.execute(text(f"INSERT INTO {statement}"), values)
        connection.commit()
        yield connection


def upgrade(connection, monkeypatch, added):
    scripts = ScriptDirectory.from_config(config := alembic_config(orders, connection))
    [ours] = (each.module for each in scripts.walk_revisions() if hasattr(each.module, "ADDED"))
    monkeypatch.setattr(ours, "ADDED", added)
    monkeypatch.setattr(ScriptDirectory, "from_config", lambda _: scripts)
    command.upgrade(config, "head")


def test_each_added_undo_moves_to_its_own_column(connection, monkeypatch):
    upgrade(connection, monkeypatch, ("gift", "parcel", "parcel_2"))

    for flag, sagas in {"gift": {"both", "similar"}, "parcel": {"both"}}.items():
        moved = text(f"SELECT order_id FROM sagas WHERE {flag}_undone_at IS NOT NULL")
        assert set(connection.scalars(moved)) == sagas


def test_an_undo_that_is_not_listed_stops_the_migration(connection, monkeypatch):
    with pytest.raises(SystemExit, match="'parcel': list it in ADDED"):
        upgrade(connection, monkeypatch, ("gift",))
