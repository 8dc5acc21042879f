"""The tables come straight from the models, since the shop's migrations lack the events' two."""

import click
from alembic.config import Config
from choreography import tables  # noqa: F401 - it adds the events' tables to the models
from sqlalchemy import Connection

from app.stand_ins.models import sandbox
from steps.database import Database, db
from tasks.services import SERVICES

DATABASES = (*(service.database for service in SERVICES.values()), sandbox)


def migrate() -> None:
    for database in DATABASES:
        if database.name in db.engines:
            database.base.metadata.create_all(database.engine)


def alembic_config(database: Database, connection: Connection) -> Config:
    raise click.UsageError("This elective has no migrations. Start it with a new data folder.")
