"""The forwarder of `up`, which runs only if the shop has been given a Kafka."""

from threading import Event

from app import forwarder
from workshop import flags
from workshop.flags import Flags
from workshop.stack.roles import app_for


def run(role: str, _port: int) -> None:
    app = app_for(role)
    Flags.inherited().hoist(flags.ready(role))
    with app.app_context():
        forwarder.run(app.extensions["settings"].kafka_servers, stopping=Event())
