"""Playing a history: what its customers, staff, bank and faults can do."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from sagalab import ALWAYS, Effect, Part, Version, seconds
from workshop.lab import effects

if TYPE_CHECKING:
    from workshop.lab.shop import Purchase, Shop

T = TypeVar("T")

MOMENT_S = 10  # after a request: long enough for any relay to publish
DAY_S = 24 * 3600
KEYS = {"a": "purchase-0000-0000-aZ", "b": "purchase-0000-0000-az"}  # as alike as two keys can be
BASKETS = {
    "mug": {"MUG": 1},
    "basket": {"MUG": 2, "TEE": 1},
    "poster": {"POSTER": 1},
    "too-many": {"MUG": 1, "POSTER": 2},
}
CARDS = {
    "good": "pm_card_visa",
    "declined": "pm_card_visa_chargeDeclined",
    "no-capture": "pm_card_captureFail",
    "no-refund": "pm_card_refundFail",
    "no-void": "pm_card_voidFail",
    "challenged": "pm_card_threeDSecure2Required",
    "processing": "pm_card_processing",
}
SERVICES = ("orders", "inventory", "payments")
PARTS = {
    "broker": "broker",
    "provider": "provider",
    "mail": "mail server",
    **{f"{name}-db": f"{name} database" for name in SERVICES},
    **{f"{name}-workers": f"{name} workers" for name in SERVICES},
}


class Player:
    """Plays one history, and remembers what the people in it would."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.requests: list[tuple[Callable[[], Purchase], Purchase]] = []  # with first replies
        self.unanswered: list[tuple[Purchase, str]] = []  # webhooks that have had no 200
        self.outages = ExitStack()
        self.backup: dict[str, Version] | None = None
        self.over = False

    def play(self, events: Iterable[Callable[[Player], object]]) -> None:
        """Every outage ends with the history. A fault that happens `always` does not."""
        self.shop.expected.causes.add("timed_out")  # the verdict counts these as sales lost
        with self.outages:
            for event in events:
                event(self)
                self._post_webhooks()
        self.over = True
        self._post_webhooks()
        if any(rule.times == ALWAYS for rule in self.shop.scheduler.rules):
            self._give_up_waiting()

    def _give_up_waiting(self) -> None:
        """Once every deadline is behind us, more retries would only take time to play."""
        self.wait(self.shop.under_test.span_s)
        if has_a_lasting_fault(self.shop):
            self.shop.scheduler.down.update({f"{name} workers": math.inf for name in SERVICES})

    @property
    def orders(self) -> list[Purchase]:
        return [each for each in self.shop.purchases if each.http_status == 202]

    # Customers and staff

    def buy(self, who: str, key: str, basket: str, card: str) -> None:
        email = f"{who}@example.com"
        items = BASKETS[basket]
        prices = {row["sku"]: row["price_cents"] for row in self.shop.rows("orders", "products")}
        seen = sum(prices[sku] * units for sku, units in items.items())
        ask = partial(
            self.shop.buy, items, card=CARDS[card], key=KEYS[key], email=email, total=seen
        )
        self.requests.append((ask, ask()))

    def reuse_a_key_at_once(self) -> None:
        """A request is about to write, when another with its key asks for something else."""
        rival = partial(self.buy, "ann", "a", "basket", "good")
        self.shop.race(before=effects.WRITE, meanwhile=rival)
        self.buy("ann", "a", "mug", "good")

    def ask_again(self) -> None:
        for ask, first in self.requests:
            statuses = first.http_status, ask().http_status
            self.shop.expected.repeat_refused |= statuses in ((202, 409), (202, 422))

    def raise_the_price(self) -> None:
        from app.catalogue import ProductChange, change_product  # only now: it imports the app

        self.shop.scheduler.tell("web", "the price of a MUG goes up", "event")
        self._write(partial(change_product, "MUG", ProductChange(price_cents=1900)))

    def cancel(self) -> None:
        for order in self.orders[-1:]:
            self.shop.cancel(order)

    def restock(self) -> None:
        if not self.shop.scheduler.is_down(PARTS["inventory-db"]):
            with self.shop.expected.prelude():
                self.shop.expected.causes.add("out_of_stock")
                self.shop.restock("POSTER", 5)

    def deliver_during_a_count(self) -> None:
        """A delivery is slow to be entered. Meanwhile sales go on, and a clerk counts the shelf."""
        from steps.inventory.shelf import StaleCount  # only now, since it imports the app

        shop, counts = self.shop, []

        def meanwhile() -> None:
            shop.run()
            counts.append(shop.stock("MUG"))

        shop.expected.stocked["MUG"] = shop.stock("MUG").stocked + 5
        shop.race(before=effects.WRITE, meanwhile=meanwhile)
        with shop.expected.prelude(), suppress(StaleCount):
            shop.restock("MUG", 5)
            for count in counts:
                shop.recount("MUG", count.available, count.version)

    def deliver_during_a_rush(self) -> None:
        """Each time that a delivery is about to be written, a sale comes first."""
        from steps.inventory.shelf import StaleCount  # only now, since it imports the app

        shop, buyers = self.shop, [f"fan{number}" for number in range(5)]

        def lie_in_wait() -> None:
            shop.race(before=effects.WRITE, meanwhile=sell, if_reached=True)

        def sell() -> None:
            self.buy(buyers.pop(), "a", "mug", "good")
            shop.run()
            if buyers:  # from its next try on, or all five would come before this one
                shop.race(before=effects.TRANSACTION, meanwhile=lie_in_wait, if_reached=True)

        stocked = shop.stock("MUG").stocked
        lie_in_wait()
        with shop.expected.prelude(), suppress(StaleCount):
            shop.restock("MUG", 5)
            shop.expected.stocked["MUG"] = stocked + 5

    def refund(self, cents: int | None, restock: dict[str, int] | None = None) -> None:
        for order in self.orders[-1:]:
            self.shop.expected.refund_refused |= self.shop.refund(order, cents, restock) == 409

    def refund_twice_at_once(self, cents: int) -> None:
        """One request has been decided and not committed, when a second operator asks."""
        if self.orders:
            self.shop.race(before=effects.COMMIT, meanwhile=partial(self.refund, cents))
            self.refund(cents)

    # The bank and the provider

    def answer(self, approved: bool, heard: bool = True) -> None:
        outside = self.shop.outside
        if not approved:
            self.shop.expected.causes.add("card_declined")
        for order in self.orders[-1:]:
            answer = outside.approve if approved else outside.fail
            asked, page = outside.payment(order).get("challenge"), outside.bank_page(order)
            if asked and answer(order, page, event=False) and heard:
                self.announce(approved)

    def announce(self, approved: bool) -> None:
        kind = "amount_capturable_updated" if approved else "payment_failed"
        self.at_the_provider(f"payment_intent.{kind}")

    def at_the_provider(self, webhook: str | None, action: str = "", *details: object) -> None:
        """An action of `shop.outside` on the latest order, if the provider allows it."""
        from steps.provider import Rejected  # only now, since it imports the app

        for order in filter(self.shop.outside.payment, self.orders[-1:]):
            with suppress(Rejected):
                if action:
                    getattr(self.shop.outside, action)(order, *details)
                if webhook:
                    self.unanswered.append((order, webhook))

    def staff_close(self, cents: int | None) -> None:
        """In the provider's dashboard, they capture a part of the authorization, or cancel it."""
        self.shop.expected.causes.add("not_paid_in_full" if cents else "card_declined")
        self.at_the_provider(None, *(("capture", cents) if cents else ("cancel",)), False)

    def clear_refunds(self) -> None:
        """Each refund that waits succeeds, and so will any new one."""
        rows = self.shop.rows("sandbox", "sandbox_refunds")
        if waiting := [row for row in rows if row["state"] in ("pending", "requires_action")]:
            self.at_the_provider(None, "hold_refunds", None)
        for _ in waiting:
            self.at_the_provider("refund.updated", "end_refund", "succeeded", False)

    def _post_webhooks(self) -> None:
        """The provider posts an event until it gets a 200."""
        post = self.shop.outside.webhook
        self.unanswered = [each for each in self.unanswered if post(*each) != 200]

    # Time

    def wait(self, seconds: float) -> None:
        self.shop.wait(seconds)

    def wait_until_the_last_minute(self) -> None:
        """The sweep may not look at the latest order again before its time is up."""
        limit_s = min(self.shop.settings.hold_s, self.shop.settings.saga_timeout_s)
        for order in self.orders[-1:]:
            self.wait(max(0, seconds(order.row["created_at"]) + limit_s - 45 - self.shop.now))

    def lose_time(self, minutes: int) -> None:
        """The clock moves, and the messages that are waiting get their turn before any job."""
        self.shop.scheduler.tell("lab", f"beat is away for {minutes} minutes", "fault")
        self.shop.scheduler.move_to(self.shop.now + minutes * 60 + 1)

    def skip_to_midnight(self) -> None:
        """A step and its first retry then fall into different minutes, hours and days."""
        self.shop.scheduler.skip((-time.time() - 0.25) % DAY_S)

    def skip(self, days: int) -> None:
        self.shop.scheduler.skip(days * DAY_S)

    # Backups

    def back_up(self) -> None:
        self.backup = self.shop.backup()

    def restore(self, *names: str) -> None:
        """As `docs/restoring.md` says, with every outage over."""
        if self.backup:
            self.bring_up()
            self.shop.restore(self.backup, *names)
            self.shop.broker.wipe()
            self.shop.reconcile()

    def go_on_trying(self) -> None:
        from workshop.lab.histories import rows  # only now, since it imports the app

        self.shop.scheduler.tell("lab", "that is tried again, thousands of times", "event")
        self._write(rows.count_many_more_tries)

    def _write(self, action: Callable[[], T]) -> T | None:
        with self.shop.expected.prelude():
            return None if self.shop.scheduler.is_down(PARTS["orders-db"]) else self.shop.do(action)

    # Faults

    def commit_a_row_late(self) -> None:
        """An outbox row has its id, and commits only while the rows around it are published."""
        from workshop.lab.histories import rows  # only now, since it imports the app

        if (commit := self._write(rows.uncommit_a_row)) is None:
            return

        def meanwhile() -> None:
            self.shop.scheduler.tell("lab", "the slow outbox row is committed", "event")
            self._write(commit)

        self.shop.scheduler.tell("lab", "the last outbox row but one is slow to commit", "fault")
        self.shop.race(after=effects.PUBLISH, meanwhile=meanwhile)

    def take_down(self, *parts: str) -> None:
        for part in () if self.over else parts:
            self.outages.enter_context(Part(self.shop.scheduler, PARTS[part]).down())

    def bring_up(self) -> None:
        self.outages.close()

    def cut_off(self, effect: Effect) -> None:
        """The process dies just after its effect, and payments' workers stay away."""
        self.shop.race(after=effect, meanwhile=partial(self.take_down, "payments-workers"))
        self.shop.crash(after=effect)

    def black_out(self, effect: Effect) -> None:
        """The call takes effect, and nothing more is heard from the provider."""
        self.shop.lose_reply(effect)
        self.shop.race(after=effect, meanwhile=partial(self.take_down, "provider"))

    def freeze(self, effect: Effect) -> None:
        """The process stalls just before its effect, with its locks, past every deadline."""
        self.during(effect, lambda _: self.shop.scheduler.skip(self.shop.under_test.span_s))

    def freeze_after(self, effect: Effect) -> None:
        """The same, at the commit that would record the effect."""
        self.shop.race(after=effect, meanwhile=partial(self.freeze, effects.COMMIT))

    def during(self, effect: Effect, action: Callable[[Player], object]) -> None:
        """The process stalls just before its effect, while other things happen."""

        def meanwhile() -> None:
            action(self)
            self.wait(MOMENT_S)

        self.shop.race(before=effect, meanwhile=meanwhile)


def has_a_lasting_fault(shop: Shop) -> bool:
    return any(rule.times == ALWAYS and rule.fired for rule in shop.scheduler.rules)
