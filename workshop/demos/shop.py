"""What a script can do to the running shop. The names follow the `shop` of the lessons' tests."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

from flask import Flask
from kombu import Message
from sqlalchemy import select

from steps.orders.models import Order, OrderStatus, orders
from workshop import flags
from workshop.demos import clock, messages, tracing, traps
from workshop.demos.purchase import Purchase, Reply
from workshop.demos.queues import Queues
from workshop.flags import Flags

SKU = "MUG"
PATIENCE_S = 60  # for any one wait
NEVER_REACHED = "The code never came to the point at which the fault happens."


class CannotGoOn(Exception):
    """The script has no verdict. Its text is one sentence for the page."""


@dataclass
class LiveShop:
    app: Flask
    raised: Flags
    story: list[tuple[str, str]] = field(default_factory=list)  # each line's kind and text
    damages: list[tuple[str, str]] = field(default_factory=list)  # those that no audit can see
    purchases: list[Purchase] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.settings = self.app.extensions["settings"]
        self.queues = Queues(self.app.extensions["celery"], self.raised)
        self.email = f"demo-{token_hex(4)}@example.com"  # tells this run's orders from all others
        self.interruption = ""  # why the script must stop, once a button of the page says so
        self._requests: list[threading.Thread] = []
        self._statuses: dict[str, str] = {}

    # What the page says

    def tell(self, text: str, kind: str = "event") -> None:
        self.story.append((kind, text))

    def damage(self, kind: str, text: str) -> None:
        self.damages.append((kind, text))

    def expect_confirmed(self, order: Purchase, though: str) -> None:
        """Cancelling a good order leaves the books balanced, so the audit does not report it."""
        if order.status == OrderStatus.CANCELLED:
            self.damage("wrongly cancelled", f"the order was cancelled, though {though}")

    def orders(self) -> list[Order]:
        mine = select(Order).filter_by(email=self.email).order_by(Order.created_at)
        with orders.read() as session:
            return list(session.scalars(mine))

    # What people do

    def buy(
        self,
        card: str = "pm_card_visa",
        key: str | None = None,
        told: str = "A customer orders a mug.",
        **options: Any,
    ) -> Purchase:
        """`options` are those of `request`."""
        self.tell(told)
        key = key or token_hex(8)
        body = {"email": self.email, "items": [{"sku": SKU, "quantity": 1}], "payment_method": card}
        headers = {"Idempotency-Key": key} | options.pop("headers", {})
        reply = self.request("POST", "/api/orders", body, headers, **options)
        self.purchases.append(Purchase(self.email, key, reply))
        return self.purchases[-1]

    def cancel(self, order: Purchase) -> Reply:
        self.tell("The customer asks to cancel.")
        return self.request("POST", f"/api/orders/{order.id}/cancel")

    def request(
        self,
        method: str,
        path: str,
        json: Any = None,
        headers: dict[str, str] | None = None,
        patience_s: float | None = None,
    ) -> Reply:
        """Returns once it is answered or paused, or when its sender runs out of patience."""
        token = self.settings.ops_token.get_secret_value()
        reply, headers = Reply(), {"Authorization": f"Bearer {token}"} | (headers or {})

        def send() -> None:
            response = self.app.test_client().open(path, method=method, json=json, headers=headers)
            reply.body, reply.status = response.get_json(silent=True), response.status_code

        def has_returned() -> bool:
            gave_up = patience_s is not None and time.monotonic() > sent_at + patience_s
            return gave_up or not thread.is_alive() or traps.paused("request") != paused

        paused, sent_at = traps.paused("request"), time.monotonic()
        self._requests.append(thread := threading.Thread(None, send, traps.CUSTOMER, daemon=True))
        thread.start()
        self._wait_for(has_returned, "a request to be answered")
        return reply

    # Faults

    def pause(self, *, before: str = "", after: str = "") -> AbstractContextManager[None]:
        """The next process to come to that effect will stop there.

        `with` the result waits until one has stopped, and lets it go at the end of the block.
        """
        when, effect = ("before", before) if before else ("after", after)
        traps.arm(when, effect)
        return self._while_paused(f"{traps.PAUSED}{when}.{effect}")

    def fail(self, effect: str) -> None:
        """The next call to the provider with this effect, or ORDER_CONFIRMED, raises instead."""
        traps.arm(traps.FAIL, effect)

    def lose_reply(self, effect: str) -> None:
        traps.arm(traps.LOSE_REPLY, effect)

    def intercept(self, queue: str) -> "Intercepted":
        """The next message about an order, for that service, does not reach its task."""
        while self.queues.take_intercepted():  # left by a script that was cut short
            pass
        traps.arm(messages.INTERCEPT, queue)
        return Intercepted(self, queue)

    def kill_worker(self, told: str) -> None:
        self.tell(told, "fault")
        self._switch(self.raised.hoist, flags.WORKER_DEAD)
        for name in traps.paused("task"):
            self.raised.lower(name)

    def start_worker(self) -> None:
        self.queues.end_visibility_timeout()
        self.tell("A new worker starts, and the visibility timeout passes.", "time")
        self._switch(self.raised.lower, flags.WORKER_DEAD)
        self._wait_for(lambda: flags.ready("worker") in self.raised, "the worker to start")

    @contextmanager
    def broker_down(self) -> Iterator[None]:
        if flags.OWN_BROKER not in self.raised:
            raise CannotGoOn("It stops the broker, so it needs SAGASHOP_BROKER_URL to be unset.")
        self.tell("The broker goes down.", "fault")
        self._switch(self.raised.hoist, flags.BROKER_DOWN)
        try:
            yield
        finally:
            self._switch(self.raised.lower, flags.BROKER_DOWN)
        self.tell("The broker is back.")

    def start_tracing(self) -> None:
        self.raised.hoist(tracing.WANTED)
        tracing.start_if_asked(self.app)
        self.run()  # the worker starts at its next message

    # Time

    def run(self) -> None:
        """Until no message is left, in the broker or for the relay to send. No time passes."""
        self._wait_for_rest()
        while clock.age_unsent([order.id for order in self.orders()]) and self._run_jobs():
            pass
        self._tell_changes()

    def skip(self, seconds: float, told: str = "") -> None:
        """That much time passes for this script's orders, and beat's jobs run once."""
        self.tell(told or f"{seconds:.0f} seconds pass.", "time")
        clock.age([order.id for order in self.orders()], seconds)
        self._run_jobs()
        self.run()

    def skip_past_the_deadline(self) -> None:
        seconds = self.settings.saga_timeout_s + 2 * self.settings.sweep_interval_s + 1
        self.skip(seconds, "The order's deadline passes.")

    def settle(self) -> None:
        """Run, and give any sweep its chance to finish an order that is still pending."""
        self.run()
        if self._any_pending():
            self.skip(self.settings.resend_after_s)
        if self._any_pending():
            self.skip_past_the_deadline()

    def _any_pending(self) -> bool:
        return any(order.status is OrderStatus.PENDING for order in self.orders())

    def _run_jobs(self) -> bool:
        """Whether they sent anything."""
        delivered = len(self.queues.delivered)
        self.queues.send_jobs()
        self._wait_for_rest()
        return len(self.queues.delivered) > delivered

    def _wait_for_rest(self) -> None:
        def answered() -> bool:
            return sum(each.is_alive() for each in self._requests) <= len(traps.paused("request"))

        self._wait_for(answered, "a request to be answered")
        self._wait_for(self.queues.are_at_rest, "the worker to finish its tasks")

    def _tell_changes(self) -> None:
        for order in self.orders():
            if order.status != self._statuses.get(order.id, OrderStatus.PENDING):
                self._statuses[order.id] = order.status
                self.tell(f"Order {order.id[:8]} is {order.status}.")

    @contextmanager
    def _while_paused(self, flag: str) -> Iterator[None]:
        self.run()
        if flag not in self.raised:
            raise CannotGoOn(NEVER_REACHED)
        try:
            yield
        finally:
            self.raised.lower(flag)

    def _switch(self, move: Callable[[str], object], flag: str) -> None:
        move(flag)
        self.raised.ask_supervisor()

    def _wait_for(self, condition: Callable[[], bool], what: str) -> None:
        give_up_at = time.monotonic() + PATIENCE_S
        while self.interruption or not condition():
            if self.interruption:
                raise CannotGoOn(self.interruption)
            if time.monotonic() > give_up_at:
                raise CannotGoOn(f"It waited {PATIENCE_S} seconds for {what}.")
            time.sleep(0.05)


@dataclass
class Intercepted:
    shop: LiveShop
    queue: str
    message: Message | None = None

    def wait(self) -> Message:
        """Until the message has been sent, and taken out of its queue."""
        if not self.message:
            self.shop.run()
            self.message = self.shop.queues.take_intercepted()
        if not self.message:
            raise CannotGoOn(NEVER_REACHED)
        return self.message

    def deliver(self) -> None:
        """Each call delivers it once more."""
        self.shop.queues.deliver(self.wait(), self.queue)
        self.shop.run()
