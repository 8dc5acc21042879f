"""Django runs its committing tests last, because each ends by emptying the database.

Tests that need the rows of a data migration cannot be run again after that, so their trials come
before it.
"""

from contextlib import closing, suppress
from typing import Any

from sagalab.services.everything import uses_django

MADE_AGAIN = ("django_content_type", "auth_permission", "django_site")  # by Django, after a flush


def empties_the_database(item: Any) -> bool:
    kind, mark = getattr(item, "cls", None) or object, item.get_closest_marker("django_db")
    names = {each.__name__ for each in kind.__mro__ if each.__module__.startswith("django.")}
    return uses_django() and (
        ("TransactionTestCase" in names and "TestCase" not in names)
        or bool(mark and (mark.kwargs.get("transaction") or any(mark.args[:1])))
        or bool({"transactional_db", "live_server"} & {*item.fixturenames})
    )


def has_rows_to_lose() -> bool:
    from django.apps import apps
    from django.db import connection

    tables = {model._meta.db_table for model in apps.get_models() if model._meta.managed}
    for table in tables - {*MADE_AGAIN} if connection.connection else ():
        with suppress(Exception), closing(connection.connection.cursor()) as cursor:
            cursor.execute(f"SELECT 1 FROM {connection.ops.quote_name(table)} LIMIT 1")
            if cursor.fetchone():
                return True
    return False
