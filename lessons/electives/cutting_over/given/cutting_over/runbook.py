"""What the operator runs, and the beat job that runs all the time."""

from celery import Celery
from cutting_over import moving
from cutting_over.databases import MONOLITH, skus

app = Celery("cutting_over", broker="memory://", set_as_current=False)
app.conf.beat_schedule = {"copy_changes": {"task": "copy_changes", "schedule": 1}}


class CopiesDiffer(Exception):
    """The move stops before any row is switched."""


@app.task(name="copy_changes", shared=False)
def copy_changes() -> None:
    moving.copy_changes()


def backfill() -> None:
    for sku in skus(MONOLITH):
        moving.copy(sku)


def move(to: str) -> None:
    """The way back is the same as the way there. After a crash, run it again."""
    backfill()
    if differing := moving.differences():
        raise CopiesDiffer(differing)
    for sku in skus(MONOLITH):
        moving.switch(sku, to)
