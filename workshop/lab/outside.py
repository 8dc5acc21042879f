"""What happens outside the shop: at the customer's bank, and in the provider's webhooks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from flask import Flask
from sqlalchemy import delete

from app.stand_ins import bank, refunds, staff
from app.stand_ins.models import KeyRow, RefundState, sandbox
from app.stand_ins.provider import SandboxProvider
from app.webhooks import signatures
from sagalab import Row, Simulation
from steps.payments.challenges import read_challenges
from steps.provider import DisputeStatus
from workshop.lab.expectations import Expectations

APPROVED, FAILED = "payment_intent.amount_capturable_updated", "payment_intent.payment_failed"


class Purchase(Protocol):
    id: str | None


@dataclass
class Outside:
    """With `event=False`, the provider's webhook about an action is not sent."""

    shop: Simulation
    app: Flask
    expected: Callable[[], Expectations]  # those of the current run

    def payment(self, order: Purchase) -> Row:
        """The provider's record of the payment on which the order's card was tried, or {}."""
        rows = self.shop.rows("sandbox", "sandbox_payments")
        return next((row for row in rows if row["order_id"] == order.id and row["card"]), {})

    def bank_page(self, order: Purchase) -> str | None:
        """Where the order's page sends its customer, if anywhere."""
        with self.app.app_context():
            return read_challenges([str(order.id)]).get(str(order.id))

    def approve(self, order: Purchase, page: str | None = None, event: bool = True) -> bool:
        """Pass the challenge at `page`, by default the latest. False means that it is closed."""
        return self._answer(order, page, True, event)

    def fail(self, order: Purchase, page: str | None = None, event: bool = True) -> bool:
        return self._answer(order, page, False, event)

    def capture(self, order: Purchase, cents: int | None = None, event: bool = True) -> None:
        """Someone captures all or part of the authorization in the provider's dashboard."""
        part = f"{cents} cents" if cents else "the payment"
        self._tell(order, f"someone captures {part} in the provider's dashboard")
        with self.app.app_context():
            staff.capture(self.payment(order)["id"], cents)
        self.expected().staff_captured = True
        if event:
            self.webhook(order, "payment_intent.succeeded")

    def cancel(self, order: Purchase, event: bool = True) -> None:
        self._tell(order, "someone cancels the payment in the provider's dashboard")
        with self.app.app_context():
            SandboxProvider(slow_s=0).cancel(self.payment(order)["id"])
        if event:
            self.webhook(order, "payment_intent.canceled")

    def refund(self, order: Purchase, cents: int, event: bool = True) -> None:
        """Someone makes a refund in the provider's dashboard."""
        self._tell(order, "someone makes a refund in the provider's dashboard")
        with self.app.app_context():
            SandboxProvider(slow_s=0).refund_part(self.payment(order)["id"], cents, None)
        if event:
            self.webhook(order, "refund.created")

    def hold_refunds(self, order: Purchase, state: str | None = "pending") -> None:
        """The order's new refunds stay "pending", or "requires_action". None ends that."""
        self._tell(order, f"new refunds will be {state or 'paid at once'} at the provider")
        with self.app.app_context():
            refunds.hold(self.payment(order)["id"], RefundState(state) if state else None)

    def end_refund(self, order: Purchase, state: str, event: bool = True) -> None:
        """The latest refund that waits becomes "succeeded", "failed" or "canceled"."""
        self._tell(order, f"the latest refund has {state} at the provider")
        with self.app.app_context():
            refunds.move_latest(self.payment(order)["id"], RefundState(state))
        if event:
            self.webhook(order, "refund.failed" if state == "failed" else "refund.updated")

    def fail_refund(self, order: Purchase, event: bool = True) -> None:
        self._tell(order, "the customer's bank sends the latest refund back")
        with self.app.app_context():
            refunds.fail_latest(self.payment(order)["id"])
        if event:
            self.webhook(order, "refund.failed")

    def dispute(self, order: Purchase, status: str = "open", event: bool = True) -> None:
        self._tell(order, f"the customer's dispute is {status}")
        with self.app.app_context():
            refunds.dispute(self.payment(order)["id"], DisputeStatus(status))
        if event:
            begins = status in ("inquiry", "open")
            self.webhook(order, f"charge.dispute.{'created' if begins else 'closed'}")

    def forget_keys(self) -> None:
        self.shop.scheduler.tell("provider", "every idempotency key has expired", "event")
        with self.app.app_context(), sandbox.begin() as session:
            session.execute(delete(KeyRow))

    def webhook(self, order: Purchase, kind: str) -> int | None:
        """Post a signed event, true or not. Gives the status, or None if the web process died."""
        from app.sandbox.events import body_of  # only stages that have the endpoint can import it

        body = body_of(kind, self.payment(order)["id"])

        def post() -> int:
            with self.app.app_context():
                headers = {signatures.HEADER: signatures.sign(body)}
            client = self.app.test_client()
            return client.post("/webhooks/stripe", data=body, headers=headers).status_code

        self._tell(order, f"webhook: {kind}", "web")
        return self.shop.request("webhook", post, key=body)

    def _answer(self, order: Purchase, page: str | None, approved: bool, event: bool) -> bool:
        payment = self.payment(order)
        challenge = page.rpartition("/")[2] if page else payment["challenge"]
        with self.app.app_context():
            counts = bank.answer(payment["id"], challenge, approved)
        did = "passes the bank's challenge" if approved else "fails the bank's challenge"
        self._tell(order, f"the customer {did if counts else 'finds the challenge closed'}")
        if counts and event:
            self.webhook(order, APPROVED if approved else FAILED)
        return counts

    def _tell(self, order: Purchase, text: str, actor: str = "provider") -> None:
        self.shop.scheduler.tell(actor, text, "event", subject=order.id or "")
