"""What can happen in a history. No event names a task, so each means the same on any code.

An event that has nothing to act on, such as a cancel before any order, does nothing. So any event
can be left out of a history, and the rest can still be played.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import combinations, product
from typing import TYPE_CHECKING, NamedTuple

from sagalab import ALWAYS, Effect, Fault, Part, Version, seconds
from workshop.lab import effects

if TYPE_CHECKING:
    from workshop.lab.shop import Purchase, Shop

MOMENT_S = 10  # after a request: long enough for any relay to publish
DAY_S = 24 * 3600
REFUSALS = 36  # how many messages a full broker turns away: more than anyone would set as a limit
CUSTOMERS, KEYS = ("ann", "bob"), ("a", "b")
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
EFFECTS = {
    "save": effects.ORDER_SAVED,
    "take": effects.STOCK_TAKEN,
    "card": effects.CARD_TRIED,
    "charge": effects.MONEY_TAKEN,
    "confirm": effects.ORDER_CONFIRMED,
    "mail": effects.MAIL_SENT,
    "put-back": effects.STOCK_RETURNED,
    "pay-back": effects.MONEY_RETURNED,
    "cancel": effects.ORDER_CANCELLED,
}
SERVICES = ("orders", "inventory", "payments")
PARTS = {
    "broker": "broker",
    "provider": "provider",
    "mail": "mail server",
    **{f"{name}-db": f"{name} database" for name in SERVICES},
    **{f"{name}-workers": f"{name} workers" for name in SERVICES},
}


class Event(NamedTuple):
    happen: Callable[[Player], object]
    route: str | None = None  # the blueprint that the shop must have for it


class Player:
    """Plays one history, and remembers what the people in it would."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.requests: list[Callable[[], Purchase]] = []
        self.unanswered: list[tuple[Purchase, str]] = []  # webhooks that have had no 200
        self.outages = ExitStack()
        self.backup: dict[str, Version] | None = None
        self.over = False

    def play(self, events: Iterable[Event]) -> None:
        """Every outage ends with the history. A fault that happens `always` does not."""
        self.shop.expected.causes.add("timed_out")  # the verdict counts these as sales lost
        with self.outages:
            for event in events:
                event.happen(self)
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
        ask = partial(self.shop.buy, BASKETS[basket], card=CARDS[card], key=key, email=email)
        self.requests.append(ask)
        ask()

    def ask_again(self) -> None:
        for ask in self.requests:
            ask()

    def cancel(self) -> None:
        for order in self.orders[-1:]:
            self.shop.cancel(order)

    def restock(self) -> None:
        if not self.shop.scheduler.is_down(PARTS["inventory-db"]):
            with self.shop.expected.prelude():
                self.shop.expected.causes.add("out_of_stock")
                self.shop.restock("POSTER", 5)

    def refund(self, cents: int | None, restock: dict[str, int] | None = None) -> None:
        for order in self.orders[-1:]:
            self.shop.expected.refund_refused |= self.shop.refund(order, cents, restock) == 409

    # The bank and the provider

    def answer(self, approved: bool, heard: bool = True) -> None:
        outside = self.shop.outside
        if not approved:
            self.shop.expected.causes.add("card_declined")
        for order in self.orders[-1:]:
            answer = outside.approve if approved else outside.fail
            if outside.payment(order).get("challenge") and answer(order, event=False) and heard:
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

    # Faults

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

    def during(self, effect: Effect, action: Callable[[Player], object]) -> None:
        """The process stalls just before its effect, while other things happen."""

        def meanwhile() -> None:
            action(self)
            self.wait(MOMENT_S)

        self.shop.race(before=effect, meanwhile=meanwhile)


def has_a_lasting_fault(shop: Shop) -> bool:
    return any(rule.times == ALWAYS and rule.fired for rule in shop.scheduler.rules)


def _overtake(player: Player) -> None:
    """This order's rows take later ids than those of the stalled one, and commit first."""
    player.buy("cat", "c", "mug", "good")


FAULTS: dict[str, Callable[[Player, Effect], object]] = {
    "crash-before": lambda player, effect: player.shop.crash(before=effect),
    "crash-after": lambda player, effect: player.shop.crash(after=effect),
    "fail": lambda player, effect: player.shop.fail(effect),
    "lose-reply": lambda player, effect: player.shop.lose_reply(effect),
    "lose": lambda player, effect: player.shop.lose(effect),
    "duplicate": lambda player, effect: player.shop.duplicate(effect),
    "delay": lambda player, effect: player.shop.delay(effect),
    "land-late": lambda player, effect: player.shop.at_call(Fault.LAND_LATE, effect),
    "land-last": lambda player, effect: player.shop.at_call(Fault.LAND_LAST, effect),
    "store-500": lambda player, effect: player.shop.at_call(Fault.STORE_ERROR, effect),
    "always-fail": lambda player, effect: player.shop.fail(effect, times=ALWAYS),
    "always-crash": lambda player, effect: player.shop.crash(before=effect, times=ALWAYS),
    "cut-off": Player.cut_off,
    "black-out": Player.black_out,
    "overtake": lambda player, effect: player.during(effect, _overtake),
}


def _event(method: Callable[..., object], *arguments: object, route: str | None = None) -> Event:
    return Event(lambda player: method(player, *arguments), route)


_bank = partial(_event, route="webhooks")
_refund = partial(_event, Player.refund, route="refunds")
_provider = partial(_event, Player.at_the_provider, route="refunds")

EVENTS: dict[str, Event] = {
    **{
        ":".join(["buy", *order]): _event(Player.buy, *order)
        for order in product(CUSTOMERS, KEYS, BASKETS, CARDS)
    },
    "ask-again": _event(Player.ask_again),
    "cancel": _event(Player.cancel, route="cancel"),
    **{
        f"cancel-before:{name}": _event(Player.during, effect, Player.cancel, route="cancel")
        for name, effect in EFFECTS.items()
    },
    "restock": _event(Player.restock),
    "approve": _bank(Player.answer, True),
    "approve-unheard": _bank(Player.answer, True, False),
    "deny": _bank(Player.answer, False),
    "says-approved": _bank(Player.announce, True),
    "says-failed": _bank(Player.announce, False),
    "refund:5": _refund(500),
    "refund:25": _refund(2500),
    "refund:mug": _refund(500, {"MUG": 1}),
    "refund:rest": _refund(None),
    "staff-refund": _provider("refund.created", "refund", 500, False),
    **{
        f"refunds-stay:{state}": _provider(None, "hold_refunds", state.replace("-", "_"))
        for state in ("pending", "requires-action")
    },
    **{
        f"refund-ends:{state}": _provider("refund.updated", "end_refund", state, False)
        for state in ("succeeded", "failed", "canceled")
    },
    "refunds-clear": _event(Player.clear_refunds, route="refunds"),
    "refund-sent-back": _provider("refund.failed", "fail_refund", False),
    **{
        f"dispute:{state}": _provider("charge.dispute.updated", "dispute", state, False)
        for state in ("inquiry", "open", "won", "lost")
    },
    "wait": _event(Player.wait, MOMENT_S),
    "90-seconds": _event(Player.wait, 90),
    "5-minutes": _event(Player.wait, 5 * 60),
    "20-minutes": _event(Player.wait, 20 * 60),
    "1-hour": _event(Player.wait, 3600),
    "last-minute": _event(Player.wait_until_the_last_minute),
    "2-days": _event(Player.skip, 2),
    "16-days": _event(Player.skip, 16),
    **{f"down:{part}": _event(Player.take_down, part) for part in PARTS},
    "up": _event(Player.bring_up),
    "backup": _event(Player.back_up, route="reconcile"),
    **{
        ":".join(["restore", *names]): _event(Player.restore, *names, route="reconcile")
        for size in (1, 2, 3)
        for names in combinations(SERVICES, size)
    },
    "broker-is-full": Event(lambda player: player.shop.fail(effects.PUBLISH, times=REFUSALS)),
    "redeliver": Event(lambda player: player.shop.redeliver_everything()),
    "wipe": Event(lambda player: player.shop.broker.wipe()),
    **{
        f"{fault}:{name}": _event(arm, effect)
        for (fault, arm), (name, effect) in product(FAULTS.items(), EFFECTS.items())
    },
}
