"""Putting the app together. The web server and the workers both start here."""

from collections.abc import Mapping
from typing import Any

from flask import Flask

from app import fallbacks, telemetry, web, wiring
from app.databases import database_urls
from app.limits.admission import Admission
from app.messaging.celery_app import make_celery
from app.messaging.in_place import run_next_tasks_in_place
from app.messaging.mail import send_mail_in_the_background
from app.settings import Settings, load_settings
from app.startup import commands, engines
from app.startup.chain import load_plan
from app.startup.outside import make_mailer, make_provider, name_account
from app.startup.refusals import refuse_unsafe_settings
from steps.database import db
from tasks.services import SERVICES

MAX_BODY_BYTES = 64 * 1024


def create_app(
    settings: Settings | None = None,
    config: Mapping[str, Any] | None = None,
    worker: bool = False,
    in_place: bool = False,
) -> Flask:
    """`config` overrides Flask's configuration. Nothing connects until it is first used.

    `in_place` is for a deployed worker. The lessons keep one message for each step.
    """
    deployed = settings is None
    settings = settings or load_settings()
    refuse_unsafe_settings(settings, web_server=deployed and not worker)
    urls = {name: settings.database_url(name) for name in SERVICES} | database_urls(settings)
    if settings.uses_sandbox:
        urls["sandbox"] = settings.database_url("sandbox")
    app = Flask("app", instance_path=str(settings.data_dir.resolve()))
    app.config.update(
        MAX_CONTENT_LENGTH=MAX_BODY_BYTES,
        SECRET_KEY=settings.secret_key and settings.secret_key.get_secret_value(),
        SQLALCHEMY_BINDS={
            # No request can do without orders, so nothing is gained by keeping threads from it.
            name: engines.engine_options(url, worker, bulkhead=name != "orders")
            for name, url in urls.items()
        },
    )
    app.config.update(config or {})
    app.extensions.update(
        settings=settings,
        provider=make_provider(settings),
        mailer=make_mailer(settings),
        account=name_account(settings),
        admission=Admission(settings),
    )
    _add_databases(app, settings)
    _add_celery(app, settings, worker, in_place)
    app.extensions["plan"] = load_plan(app.extensions["celery"])
    telemetry.init_app(app, worker)
    fallbacks.announce(settings, deployed)
    web.init_app(app)
    for blueprint in (commands.blueprint, *wiring.BLUEPRINTS):
        app.register_blueprint(blueprint)
    return app


def _add_databases(app: Flask, settings: Settings) -> None:
    db.init_app(app)
    with app.app_context():
        for engine in db.engines.values():
            engines.prepare(engine, settings.db_timeout_s)


def _add_celery(app: Flask, settings: Settings, worker: bool, in_place: bool) -> None:
    celery = make_celery(app, settings.broker_url, settings, worker, settings.broker_ca_file)
    app.extensions["celery"] = celery
    if worker and settings.smtp_url:
        send_mail_in_the_background(celery)
    if worker or in_place:  # it runs tasks; a sender's limits would travel in its messages
        # The first limit raises an error in the task, which is retried. The second kills it.
        celery.conf.task_soft_time_limit = settings.task_limit_s
        celery.conf.task_time_limit = settings.task_limit_s + 5
    if in_place and settings.run_in_place:
        run_next_tasks_in_place(celery)
    celery.conf.beat_schedule = {
        # A run that nobody took in time is dropped, so none pile up while workers are away.
        name: {"task": name, "schedule": every_s, "options": {"expires": max(every_s, 5)}}
        for name, every_s in wiring.beat_jobs(settings).items()
        if not (settings.kafka_servers and name == "orders.relay_outbox")  # see app/forwarder.py
    }
