"""Another project's CELERY_* variables. These fail, too, if Celery finds a new way to read one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
THEIRS = {
    "CELERY_BROKER_URL": "nosuchtransport://theirs",
    "CELERY_BROKER_READ_URL": "nosuchtransport://theirs",
    "CELERY_BROKER_WRITE_URL": "nosuchtransport://theirs",
    "CELERY_RESULT_BACKEND": "django-db",
    "CELERY_CONFIG_MODULE": "theirs.celeryconfig",
    "CELERY_LOADER": "theirs.Loader",
}


def python(*arguments, **variables):
    ours = {"PYTHONPATH": str(ROOT), "SAGASHOP_REFUSE_FALLBACKS": "false"}
    environment = os.environ | THEIRS | ours | variables
    options = {"capture_output": True, "text": True, "timeout": 300}
    return subprocess.run([sys.executable, *arguments], env=environment, **options)


@pytest.mark.parametrize("name", THEIRS)
def test_the_shop_sells_through_its_own_broker(open_store, monkeypatch, name):
    monkeypatch.setenv(name, THEIRS[name])
    store = open_store()

    order = store.buy()
    store.work()

    assert store.outcome(order) == "confirmed"
    assert os.environ[name] == THEIRS[name]


@pytest.mark.slow
def test_the_celery_command_takes_no_option_from_them():
    """Beat is stopped as soon as it has printed its banner."""
    script = (
        "import os; from celery import signals, __main__;"
        "signals.beat_init.connect(lambda **_: os._exit(0), weak=False); __main__.main()"
    )
    theirs = {"CELERY_BEAT_SCHEDULER": "django_celery_beat.schedulers:DatabaseScheduler"}

    done = python(
        "-uc", script, "-A", "app.worker", "beat", SAGASHOP_BROKER_URL="memory://", **theirs
    )

    assert done.returncode == 0, done.stderr
    assert "broker -> memory://" in done.stdout


@pytest.mark.slow
def test_a_solved_lesson_stays_solved():
    lesson = ROOT / "lessons" / "06_idempotent_steps"

    done = python(
        "-m", "pytest", "-q", "-p", "no:cacheprovider", str(lesson / "test_idempotent_steps.py")
    )

    assert done.returncode == 0, done.stdout
