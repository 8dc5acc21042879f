"""The lab rewrites a database many times over, so it takes only a test's, and leaves no trace."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest
from sqlalchemy import create_engine, text

from sagalab import LabError

pytestmark = pytest.mark.slow

STAMPED = """
    CREATE TABLE notes (n INTEGER, made_at TIMESTAMPTZ DEFAULT CURRENT_TIMESTAMP, at TIMESTAMPTZ);
    CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS
        $$ BEGIN NEW.at = clock_timestamp(); RETURN NEW; END $$;
    CREATE TRIGGER stamp BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION stamp()
"""
DEFINITIONS = """
    SELECT prosrc FROM pg_proc WHERE proname = 'stamp'
    UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
    UNION ALL SELECT nspname FROM pg_namespace WHERE nspname = 'sagalab' ORDER BY 1
"""
KILLED_SEARCH = """
import os, signal, sys
from celery import Celery
from sqlalchemy import create_engine, text
from sagalab import Lab

engine = create_engine(sys.argv[1])

def note():
    with engine.begin() as connection:
        connection.execute(text("INSERT INTO notes (n) VALUES (1)"))
        if sys.argv[2] == "with its connections":  # as when the server is stopped at the same time
            connection.execute(text(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE NOT granted"
            ))
        os.kill(os.getpid(), signal.SIGKILL)

Lab("killed").explore(Celery(), [note], lambda: None)
"""


@contextmanager
def with_one_row(url):
    engine = create_engine(url, future=True)
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE orders (n INTEGER)"))
        connection.execute(text("INSERT INTO orders VALUES (1)"))
    yield engine
    engine.dispose()


def search(sagalab, celery, engine, first_in):
    def empty():
        with engine.begin() as connection:
            connection.execute(text("DELETE FROM orders"))
        deleted.append(True)

    deleted = []
    try:
        given = empty if first_in == "given" else None
        return sagalab.explore(celery, [empty], lambda: None, given)
    except LabError:
        assert not deleted
        raise


@pytest.mark.parametrize("first_in", ["given", "when"])
@pytest.mark.parametrize("name", ["shop_production", "contest", "latest_testimonials"])
def test_a_postgresql_database_with_another_name_is_refused(
    sagalab, celery, postgres, name, first_in
):
    with postgres.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text(f"DROP DATABASE IF EXISTS {name}"))
        connection.execute(text(f"CREATE DATABASE {name}"))

    refused = pytest.raises(LabError, match=f"{name} is not plainly a test's")
    with with_one_row(postgres.engine.url.set(database=name)) as engine, refused:
        search(sagalab, celery, engine, first_in)


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A folder that is not a temporary one, as far as the lab can tell."""
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setattr("sagalab.databases.real.permission.pytest_folders", [])
    return tmp_path


@pytest.mark.parametrize("first_in", ["given", "when"])
def test_a_sqlite_file_in_an_ordinary_folder_is_refused(sagalab, celery, elsewhere, first_in):
    refused = pytest.raises(LabError, match=r"db\.sqlite3 is not plainly a test's")
    with with_one_row(f"sqlite:///{elsewhere}/db.sqlite3") as engine, refused:
        search(sagalab, celery, engine, first_in)


def test_a_link_in_a_temporary_folder_is_followed(sagalab, celery, elsewhere):
    (link := elsewhere / "temporary/test.db").symlink_to(elsewhere / "shop.db")

    with with_one_row(f"sqlite:///{link}") as engine, pytest.raises(LabError, match=r"shop\.db"):
        search(sagalab, celery, engine, "when")


@pytest.mark.parametrize("name", ["test_shop.db", "ShopTests.db", "testdb2", "temporary/shop.db"])
def test_a_sqlite_file_that_is_named_as_a_tests_is_taken(sagalab, celery, elsewhere, name):
    with with_one_row(f"sqlite:///{elsewhere}/{name}") as engine:
        assert search(sagalab, celery, engine, "when").complete


@pytest.mark.skipif(sys.platform == "win32", reason="it needs SIGKILL")
@pytest.mark.parametrize("how", ["alone", "with its connections"])
def test_a_killed_search_leaves_no_definition_rewritten(sagalab, celery, postgres, how):
    with postgres.engine.begin() as connection:
        connection.exec_driver_sql(STAMPED)
    before = postgres.column(DEFINITIONS)
    url = postgres.engine.url.render_as_string(hide_password=False)

    assert subprocess.run([sys.executable, "-c", KILLED_SEARCH, url, how]).returncode == -9

    if how == "alone":  # the server puts them back, and holds this lock until it has
        postgres.run("SELECT pg_advisory_xact_lock(hashtext('sagalab'))")
    else:
        assert postgres.column(DEFINITIONS) != before
        sagalab.explore(celery, [lambda: postgres.run("DELETE FROM accounts")], lambda: None)
    assert postgres.column(DEFINITIONS) == before
