"""What the shop asks of PostgreSQL's certificate. Nothing here connects."""

import psycopg
import pytest

from app import create_app
from app.settings import Settings
from steps.database import db


class NotConnecting(Exception):
    pass


def asked_of_libpq(url):
    app = create_app(Settings(orders_db_url=url, refuse_fallbacks=False))
    with app.app_context(), pytest.raises(NotConnecting) as stopped:
        db.engines["orders"].connect()
    [parameters] = stopped.value.args
    return parameters.get("sslmode"), parameters.get("sslrootcert")


@pytest.fixture(autouse=True)
def a_driver_that_only_tells_what_it_was_asked(monkeypatch):
    def tell(*_, **parameters):
        raise NotConnecting(parameters)

    monkeypatch.setattr(psycopg.Connection, "connect", tell)
    monkeypatch.setattr(psycopg, "connect", tell)


@pytest.fixture(autouse=True)
def authorities(monkeypatch, tmp_path):
    (tmp_path / "system.pem").touch()
    monkeypatch.setenv("SSL_CERT_FILE", "system.pem")
    for name in ("HOME", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("PGHOST", "PGHOSTADDR", "PGSERVICE", "PGSSLROOTCERT"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("address", "mode", "authority"),
    [
        ("db.invalid/orders", "verify-full", "system.pem"),
        ("localhost.invalid/orders", "verify-full", "system.pem"),
        ("/orders?host=db.invalid", "verify-full", "system.pem"),
        ("/orders?host=localhost:5432&host=db.invalid:5432", "verify-full", "system.pem"),
        ("localhost/orders?hostaddr=192.0.2.1", "verify-full", "system.pem"),
        ("/orders?service=shop", "verify-full", "system.pem"),
        ("db.invalid/orders?sslmode=verify-full", "verify-full", "system.pem"),
        ("db.invalid/orders?sslrootcert=ours.pem", "verify-full", "ours.pem"),
        ("db.invalid/orders?sslmode=require", "require", None),
        ("db.invalid/orders?sslmode=disable", "disable", None),
        ("LOCALHOST/orders", None, None),
        ("127.0.0.1:5433/orders", None, None),
        ("[::1]/orders", None, None),
        ("/orders", None, None),
        ("/orders?host=/run/postgresql", None, None),
    ],
)
def test_a_database_on_another_host_must_prove_its_name(address, mode, authority):
    assert asked_of_libpq(f"postgresql://shop@{address}") == (mode, authority)


def test_the_host_and_the_authority_may_come_from_libpqs_own_variables(monkeypatch):
    monkeypatch.setenv("PGHOST", "db.invalid")
    monkeypatch.setenv("PGSSLROOTCERT", "ours.pem")

    assert asked_of_libpq("postgresql:///orders") == ("verify-full", None)
