"""The agency and the three companies that it calls, wired for the lab."""

import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from capstone import booking, hotel, trips, venue
from capstone.services import Card
from celery import Celery
from flask import Flask

from app.stand_ins.models import sandbox
from app.stand_ins.provider import SandboxProvider
from sagalab import Change, InMemoryApp, Method, Version, ask
from steps.context import Timing
from steps.database import db
from steps.outcomes import Refused
from steps.payments.models import payments
from steps.provider import Unclear
from tasks.acks import ACKS
from workshop.lab import CARD_TRIED, MONEY_TAKEN, Effect, changes
from workshop.lab.wiring import InApp

SEATS = ("A1", "A2", "A3")
ROOMS = {"single": 20, "suite": 1}
TICKET_ISSUED = Effect("TICKET_ISSUED")

DATABASES = (trips.agency, venue.database, hotel.database, payments, sandbox)
VENUE_CALLS = {
    "is_free": Method("show the seat", reads=True),
    "hold": Method("hold the seat"),
    "issue": Method("issue the ticket", achieves=(TICKET_ISSUED,)),
    "release": Method("release the seat"),
}
HOTEL_CALLS = {"book": Method("book the room"), "cancel": Method("cancel the room")}
CARD_CALLS = {
    "authorize": Method("authorize the card", tries=(CARD_TRIED,)),
    "capture": Method("take the money", achieves=(MONEY_TAKEN,)),
    "void": Method("void the payment"),
}


class Company(InApp):
    def answer(self, method: str, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except Refused:
            ask("note", f"{self.name} refused to {self.methods[method].purpose}", self.name)
            raise


@cache
def build() -> tuple[Flask, InMemoryApp]:
    app, celery = Flask(__name__), Celery("capstone", fixups=[], set_as_current=False)
    names = Path(tempfile.gettempdir())  # the lab keeps each database in memory
    app.config["SQLALCHEMY_BINDS"] = {
        each.name: f"sqlite:///{names / each.name}" for each in DATABASES
    }
    db.init_app(app)
    app.extensions.update(
        settings=Timing(),
        provider=SandboxProvider(slow_s=0),
        venue=_company(app, "venue", venue.Venue(), VENUE_CALLS),
        hotel=_company(app, "hotel", hotel.Hotel(), HOTEL_CALLS),
        card=_company(app, "provider", Card(), CARD_CALLS),
    )
    jobs = {name: {"task": name, "schedule": s} for name, s in booking.BEAT_JOBS.items()}
    celery.conf.update(ACKS, flask_app=app, task_default_queue="agency", beat_schedule=jobs)
    harness = InMemoryApp(celery, span_s=2 * venue.HOLD_S)
    with app.app_context():
        for each in DATABASES:
            harness.add_database(
                each.name, each.engine, _describe, outside=each is not trips.agency
            )
        harness.prepare(_open_the_sale)
    return app, harness


def _company(app: Flask, name: str, fake: object, methods: dict[str, Method]) -> object:
    return Company(methods, app, name).in_front_of(fake, Unclear)


def _open_the_sale() -> None:
    for each in DATABASES:
        each.base.metadata.create_all(each.engine)
    with venue.database.begin() as session:
        session.add_all(venue.Seat(name=name) for name in SEATS)
    with hotel.database.begin() as session:
        session.add_all(hotel.Rooms(kind=kind, count=count) for kind, count in ROOMS.items())


def _describe(old: Version, new: Version) -> list[Change]:
    return [*changes.describe(old, new), *_trips(old, new), *_seats(old, new), *_rooms(old, new)]


def _only_in(one: Version, other: Version, table: str) -> list[dict[str, Any]]:
    others = other.table(table)
    return [row for row in one.table(table) if row not in others]


def _trips(old: Version, new: Version) -> Iterator[Change]:
    for row in _only_in(new, old, "trips"):
        why = f": {row['reason'].replace('_', ' ')}" if row["reason"] else ""
        yield Change(f"{row['id']} is {row['state']}{why}", None, row["id"])


def _seats(old: Version, new: Version) -> Iterator[Change]:
    for row in _only_in(new, old, "seats"):
        verb = "ticket issued to" if row["sold_to"] else "held for"
        trip = row["sold_to"] or row["held_for"] or ""
        what = f"{verb} {trip}" if trip else "released"
        yield Change(f"seat {row['name']}: {what}", None, trip, "venue")


def _rooms(old: Version, new: Version) -> Iterator[Change]:
    for verb, one, other in (("booked", new, old), ("cancelled", old, new)):
        for row in _only_in(one, other, "bookings"):
            trip = row["trip_id"]
            yield Change(f"a {row['kind']} is {verb} for {trip}", None, trip, "hotel")
