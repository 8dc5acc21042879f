"""The simulator's runs for the lessons whose failure no single fault of the explorer shows.

The app is imported inside the functions, because a stage has to be chosen first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from workshop.lab.effects import CARD_TRIED, MONEY_RETURNED, ORDER_CONFIRMED, TRANSACTION

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

Harm = Iterator[tuple[str, str]]  # each piece of damage: its kind, and a sentence


@dataclass(frozen=True)
class Story:
    label: str
    play: Callable[[Shop], Harm]  # yields the damage that does not show in the books
    cancels: bool = False


def _slow_card(shop: Shop) -> Harm:
    shop.stall(before=CARD_TRIED, meanwhile=partial(shop.buy, "TEE", email="second@example.com"))
    shop.buy()
    shop.settle()
    if any(each.http_status != 202 for each in shop.purchases):
        yield "blocked", "the second customer could not buy while the first card waited"


def _revived(shop: Shop) -> Harm:
    shop.fail(ORDER_CONFIRMED)
    shop.buy()
    shop.run()
    shop.redeliver_everything()
    yield from ()


def _late_cancel(shop: Shop) -> Harm:
    order = shop.buy()
    shop.stall(before=TRANSACTION, meanwhile=shop.run)
    shop.cancel(order)
    shop.settle()
    if shop.mails(order) and order.status == "cancelled":
        yield "undone when finished", "a confirmed order was cancelled"


def _timely_cancel(shop: Shop) -> Harm:
    def cancel() -> None:
        shop.cancel(order)
        shop.run()

    order = shop.buy()
    shop.stall(after=CARD_TRIED, meanwhile=cancel)
    shop.settle()
    if "refunded" in shop.statement(order):
        yield "charged and refunded", "the card shows two lines, and the shop pays a fee"


def _traced(shop: Shop) -> Harm:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    from app.telemetry import start_tracing

    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    stop = start_tracing(shop.app, provider)
    try:
        with shop.broker.down():
            shop.buy()
        shop.wait(5)
    finally:
        stop()
    traces = {
        span.context.trace_id
        for span in exporter.get_finished_spans()
        if span.name == "POST /api/orders" or "order.ref" in (span.attributes or ())
    }
    shop.scheduler.tell("lab", f"traces that hold a part of this order: {len(traces)}", "event")
    if len(traces) > 1:
        yield "trace broken", "the request's trace ends at the outbox"


def _bad_row(shop: Shop) -> Harm:
    from steps.orders.models import OutboxRow, orders
    from tasks import dead_letters

    with shop.app.app_context(), orders.begin() as session:
        session.add(OutboxRow(order_id="broken", payload={"not": "a signature"}))
    shop.scheduler.tell("lab", "a row that can never be published gets into the outbox", "fault")
    with shop.broker.down():
        order = shop.buy()
    shop.wait(10)
    if order.status == "pending":
        yield "blocked", "the relay stops at the bad row, and sends nothing behind it"
    for letter in shop.dead_letters():
        if letter.order_id == "broken":  # parking it is the cure, and the rest is for a person
            shop.scheduler.tell("lab", "an operator dismisses the parked row", "event")
            with shop.app.app_context(), orders.begin() as session:
                dead_letters.close(session, letter.order_id, letter.task)


def _at_the_bank(shop: Shop) -> Harm:
    order = shop.buy(card="pm_card_threeDSecure2Required")
    shop.wait(20)
    shop.outside.approve(order)
    shop.settle()
    if order.status == "cancelled":
        yield "wrongly cancelled", "the customer was willing to approve the payment"


def _refund_reply_lost(shop: Shop) -> Harm:
    order = shop.buy()
    shop.run()
    shop.lose_reply(MONEY_RETURNED)
    shop.refund(order, 500)
    shop.settle()
    yield from ()


def _refund_forgotten(shop: Shop) -> Harm:
    order = shop.buy()
    shop.wait(5)
    backup = shop.backup()
    shop.refund(order, 500)
    shop.wait(5)
    shop.restore(backup, "orders")
    if shop.reconcile():
        yield "needs a person", "reconcile leaves a refund that the provider's list would settle"


STORIES = {
    "slow-card": Story("A second buyer, while a card is slow", _slow_card),
    "revived": Story("A failed order's messages arrive again", _revived),
    "late-cancel": Story("A cancel that the saga overtakes", _late_cancel, cancels=True),
    "timely-cancel": Story("A cancel during the card's call", _timely_cancel, cancels=True),
    "traced": Story("A traced order that waits in the outbox", _traced),
    "bad-row": Story("A bad row in the outbox", _bad_row),
    "at-the-bank": Story("A card that needs 3-D Secure", _at_the_bank),
    "refund-reply-lost": Story("A refund whose reply is lost", _refund_reply_lost),
    "refund-forgotten": Story("A refund that a restore has wiped out", _refund_forgotten),
}
