"""The `sale` of the capstone's tests: fans book trips, and the books are checked."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from capstone import booking, trips
from capstone.trips import Trip
from capstone.venue import HOLD_S
from kombu.exceptions import OperationalError as BrokerDown
from sqlalchemy.exc import OperationalError as DatabaseDown

from lessons.electives.capstone import harness
from sagalab import STALLS, Chooser, Interruption, Row, Scenario, Simulation, seconds
from steps.money import dollars
from steps.provider import Unclear

PRICE_CENTS = 24_000
GOOD_CARD, BAD_CARD = "pm_card_visa", "pm_card_visa_chargeDeclined"


class Sale(Simulation):
    def __init__(self) -> None:
        self.app, wired = harness.build()
        super().__init__(wired)

    def reset(self, chooser: Chooser | None = None, told: bool = True) -> None:
        super().reset(chooser, told)
        self.asked: list[Trip] = []

    def book(self, seat: str = "A1", room: str = "single", card: str = GOOD_CARD) -> Trip:
        """Only the web request: nothing is delivered until `run`, `wait` or `settle`."""
        trip = Trip(
            id=f"trip{len(self.asked) + 1}",
            quantities={},
            total_cents=PRICE_CENTS,
            payment_method=card,
            seat=seat,
            room=room,
        )
        self.asked.append(trip)
        self.request("book", partial(self._accept, trip), key=trip.model_dump_json())
        return trip

    def states(self) -> dict[str, str]:
        return {row["id"]: row["state"] for row in self.rows("agency", "trips")}

    def let_holds_expire(self) -> None:
        self.scheduler.skip(HOLD_S)

    def assert_books_balance(self) -> None:
        __tracebackhide__ = True
        if told := "; ".join(text for _, text in audit(self)):
            raise AssertionError(f"The books do not balance: {told}.")

    def has_reason_to_go_on(self) -> bool:
        return super().has_reason_to_go_on() or any(audit(self))

    def _accept(self, trip: Trip) -> None:
        with self.app.app_context(), suppress(BrokerDown, DatabaseDown, Unclear):  # a 500
            trips.add(trip)
            booking.start(trip)


def audit(sale: Sale) -> Iterator[tuple[str, str]]:
    """The agency's trips against the books of the three companies, once every fault is over."""
    rows = [row | json.loads(row["trip"]) for row in sale.rows("agency", "trips")]
    sold = Counter(row["seat"] for row in rows if row["state"] == "confirmed")
    for seat, times in sold.items():
        if times > 1:
            yield "sold twice", f"seat {seat} is sold {times} times"
    for row in rows:
        name, state, has = row["id"], row["state"], _has(sale, row["id"])
        whole = ["a ticket", "a room", f"paid {dollars(PRICE_CENTS)}"]
        if state not in trips.FINAL:
            yield "stuck", f"{name} is still {state}"
        elif has != (whole if state == "confirmed" else []):
            yield "half a trip", f"{name} is {state}, and has {', '.join(has) or 'nothing'}"
        elif state == "cancelled" and not _has_cause(row, rows):
            yield "wrongly cancelled", f"{name} was cancelled as {row['reason']}, for no such cause"


def _has(sale: Sale, trip_id: str) -> list[str]:
    tickets = [row for row in sale.rows("venue", "seats") if row["sold_to"] == trip_id]
    rooms = [row for row in sale.rows("hotel", "bookings") if row["trip_id"] == trip_id]
    words = {"captured": "paid {}", "authorized": "{} held on its card"}
    money = [
        words[row["status"]].format(dollars(row["amount_cents"]))
        for row in sale.rows("sandbox", "sandbox_payments")
        if row["order_id"] == trip_id and row["status"] in words
    ]
    return ["a ticket"] * len(tickets) + ["a room"] * len(rooms) + money


def _has_cause(trip: Row, everyone: list[Row]) -> bool:
    match trip["reason"]:
        case "card_declined":
            return bool(trip["payment_method"] == BAD_CARD)
        case "out_of_stock":
            seat, room = (sum(each[x] == trip[x] for each in everyone) for x in ("seat", "room"))
            return bool(seat > 1 or room > harness.ROOMS[trip["room"]])
        case "timed_out":
            return seconds(trip["finished_at"]) - seconds(trip["created_at"]) >= HOLD_S
    return False


def two_want_one_seat(sale: Sale) -> None:
    sale.book("A1")
    sale.book("A1")


def two_want_the_suite(sale: Sale) -> None:
    sale.book("A1", "suite")
    sale.book("A2", "suite")


INTERRUPTIONS: tuple[Interruption[Sale], ...] = (
    *STALLS,
    Interruption("expire", "the clock jumps past the hold's end", Sale.let_holds_expire),
)
SCENARIOS: tuple[Scenario[Sale], ...] = (
    Scenario("paid", Sale.book, INTERRUPTIONS),
    Scenario("declined", partial(Sale.book, card=BAD_CARD), INTERRUPTIONS),
    Scenario("last-seat", two_want_one_seat, INTERRUPTIONS),
    Scenario("last-room", two_want_the_suite, INTERRUPTIONS),
)
