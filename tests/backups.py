"""Backups of the shop's three databases, on SQLite or PostgreSQL."""

import sqlite3
import subprocess
from contextlib import closing
from itertools import combinations

from steps.database import db
from workshop.needs import program
from workshop.servers import Postgres

ALL = ("orders", "inventory", "payments")
SETS = [some for size in (1, 2, 3) for some in combinations(ALL, size)]


class Backup:
    def __init__(self, app, folder, names=ALL):
        with app.app_context():
            self.engines = {name: db.engines[name] for name in names}
        self.folder = folder
        folder.mkdir()
        for name, engine in self.engines.items():
            if engine.dialect.name == "sqlite":
                _copy(engine.url.database, folder / name)
            else:
                _run("pg_dump", engine, "--clean", "--no-owner", f"--file={folder / name}")

    def restore(self, *names):
        for name in names or self.engines:
            (engine := self.engines[name]).dispose()
            if engine.dialect.name == "sqlite":
                _copy(self.folder / name, engine.url.database)
            else:
                options = "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"
                _run("psql", engine, *options, f"--file={self.folder / name}")


def _copy(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def _run(name, engine, *options):
    url = engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
    command = [program(name, Postgres.HOW_TO_GET_IT), *options, url]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
