"""Each process of `up` runs the real app, with the switches attached from outside."""

from flask import Flask

from app import create_app
from app.settings import load_settings
from workshop.demos import traps
from workshop.flags import Flags
from workshop.stack.logs import set_up_logging
from workshop.stack.provider import SwitchedProvider
from workshop.stack.witness import witness_steps

THREADS = 16


def app_for(role: str) -> Flask:
    settings = load_settings()
    app = create_app(settings, worker=role in ("worker", "beat", "forwarder"))
    set_up_logging(role, settings)
    witness_steps(app, settings.data_dir / "up.steps")
    traps.install()
    app.extensions["provider"] = SwitchedProvider(app.extensions["provider"], Flags.inherited())
    return app
