"""Bringing each database up to date. Each has its own history, under `migrations/`."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect

from app.limits.waits import LONG_JOB_S, waiting_at_most
from app.settings import BadSettings
from app.stand_ins.models import sandbox
from steps.database import Database, db
from tasks.services import SERVICES

if TYPE_CHECKING:  # Alembic is imported only where it is used, so that no worker holds it in memory
    from alembic.config import Config

DATABASES = (*(service.database for service in SERVICES.values()), sandbox)
MIGRATIONS = Path(__file__).parent / "migrations"


@waiting_at_most(LONG_JOB_S)
def migrate() -> None:
    from alembic import command

    for database in DATABASES:
        if database.name in db.engines:
            with database.engine.connect() as connection:
                command.upgrade(alembic_config(database, connection), "head")
                connection.commit()
                _require_columns(database, connection)


def _require_columns(database: Database, connection: Connection) -> None:
    """A model that was changed without a migration would otherwise fail at its first order."""
    tables = inspect(connection).get_multi_columns().items()
    present = {f"{name}.{each['name']}" for (_, name), columns in tables for each in columns}
    for table in database.base.metadata.sorted_tables:
        if missing := sorted(set(map(str, table.columns)) - present):
            raise BadSettings(
                f"No migration adds {missing[0]} to the {database.name} database. "
                f'Draft one with `flask --app app revise {database.name} "Why."`.'
            )


def is_in_use(name: str | None, kind: str, parents: object) -> bool:
    """Keeps a drafted migration from dropping a column that the last release still reads."""
    return (kind, name) != ("column", "other_undos")


def alembic_config(database: Database, connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"database": database, "connection": connection})
    folder = str(MIGRATIONS).replace("%", "%%")
    config.set_main_option("path_separator", "newline")
    config.set_main_option("script_location", folder)
    config.set_main_option("version_locations", f"{folder}/{database.name}")
    return config
