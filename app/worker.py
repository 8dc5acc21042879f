"""Celery's entry point: `celery -A app.worker worker`, and `celery -A app.worker beat`."""

import gc

from celery import Celery
from celery.signals import worker_init, worker_process_init
from sqlalchemy.orm import configure_mappers

from app import create_app
from app.messaging.beat import offer_a_beat_thread
from app.messaging.consumer import Consumer
from app.messaging.environment import forget_celery_variables
from app.settings import PREFIX, BadSettings, Settings
from steps.database import db

forget_celery_variables()
flask_app = create_app(worker=True, in_place=True)
celery: Celery = flask_app.extensions["celery"]
settings: Settings = flask_app.extensions["settings"]
if not settings.broker_url:
    raise BadSettings(f"Set {PREFIX}BROKER_URL, for instance to redis://localhost:6379/0.")

offer_a_beat_thread(celery)
celery.conf.worker_consumer = Consumer


@worker_process_init.connect
def forget_the_parents_connections(**_: object) -> None:
    with flask_app.app_context():
        for engine in db.engines.values():
            engine.dispose(close=False)


@worker_init.connect
def share_memory_with_the_children(**_: object) -> None:
    """The garbage collector writes to each object that it visits, so every child would get its
    own copy of the imports. It would also count them, and so put off the full collections that
    free the traceback which Celery copies at every refusal."""
    configure_mappers()
    gc.collect()
    gc.freeze()
    gc.collect()  # this resets the count
