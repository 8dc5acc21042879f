"""A new release of Celery can break the lab's imports in one file only."""

import re
from pathlib import Path

import sagalab

FOLDER = Path(sagalab.__file__).parent
PRIVATE = re.compile(
    r"(from|import) (celery\.(_state|app\.(trace|amqp)|worker|utils)|kombu\.utils|billiard\.einfo)"
    r"|from celery import .*\b_state"
    r"|\b(celery|Celery|app|conf|backend|task|Task|amqp|channel)\._[a-z]"
)


def test_only_one_module_uses_celerys_private_names():
    files = [file for file in FOLDER.rglob("*.py") if not file.name.startswith("with_django")]
    users = [file for file in files if PRIVATE.search(file.read_text("utf-8"))]

    assert users == [FOLDER / "celery" / "private.py"]
