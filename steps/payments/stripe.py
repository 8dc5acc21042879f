"""The provider's interface on Stripe's PaymentIntents, for cards only.

`Rejected` is a no about the card or status, a missing payment, or a misused idempotency key.
The rest, even a bad API key, is `Unclear`: taken as a decline, it would cancel every good order.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import count
from operator import call
from typing import Any

import stripe

from steps.payments.stripe_list import PaymentList
from steps.payments.stripe_objects import ORDER_ID, REFUND_ID, dispute_of, payment_of, refund_of
from steps.provider import (
    PAGE,
    BadAmount,
    Busy,
    Dispute,
    Payment,
    Refund,
    Rejected,
    Status,
    TooMany,
    Unclear,
    patiently,
)

API_VERSION = "2026-12-16.endive"  # pinned, so that a newer client changes nothing on the wire
# The codes of refusals that no retry can change.
BAD_AMOUNT = (
    "amount_too_small",
    "amount_too_large",
    "charge_exceeds_transaction_limit",
    "invalid_charge_amount",
)
UNUSABLE_CARD = (
    "payment_intent_incompatible_payment_method",
    "payment_method_currency_mismatch",
    "payment_method_customer_decline",
    "payment_method_provider_decline",
    "payment_method_unexpected_state",
    "payment_method_unsupported_type",
)

alerts = logging.getLogger("sagashop.alerts")


class Invalid(Unclear):
    """A 400. Stripe answers so to a call in the wrong status, but also to our own mistakes."""


class StripeProvider:
    def __init__(self, api_key: str, url: str | None, timeout_s: float) -> None:
        stripe.enable_telemetry = False  # it would write a file in the user's home folder
        self._api = stripe.StripeClient(
            api_key,
            stripe_version=API_VERSION,
            base_addresses={"api": url} if url else None,
            http_client=stripe.RequestsClient(timeout=timeout_s),
            max_network_retries=0,  # the task retries; the client's would multiply the timeout
        ).v1
        self._list = PaymentList(self._api.payment_intents)

    def accepts(self, payment_method: str) -> bool:
        return bool(re.fullmatch(r"pm_\w+", payment_method, re.ASCII))

    def create(self, order_id: str, amount_cents: int, key: str | None = None) -> Payment:
        fields: Any = {
            "amount": amount_cents,
            "currency": "usd",
            "capture_method": "manual",
            "allowed_payment_method_types": ["card"],
            "metadata": {ORDER_ID: order_id},
        }
        try:
            with _errors():
                intent = self._api.payment_intents.create(fields, _options(key))
        except Invalid as error:
            alerts.error("Stripe refused a request: %s", error)
            raise
        return _reached(intent, Status.NEW)

    def confirm(
        self,
        payment_id: str,
        payment_method: str,
        key: str | None = None,
        return_url: str | None = None,
    ) -> Payment:
        fields: Any = {"payment_method": payment_method, "return_url": return_url}
        with self._allowed_in(payment_id, Status.NEW):
            intent = self._api.payment_intents.confirm(payment_id, fields, _options(key))
        return _reached(intent, Status.AUTHORIZED, Status.REQUIRES_ACTION)

    def capture(self, payment_id: str, key: str | None = None) -> Payment:
        with self._allowed_in(payment_id, Status.AUTHORIZED):
            intent = self._api.payment_intents.capture(payment_id, options=_options(key))
        return _reached(intent, Status.CAPTURED)

    def cancel(self, payment_id: str, key: str | None = None) -> Payment:
        with self._allowed_in(payment_id, *{*Status} - {Status.CAPTURED, Status.CANCELLED}):
            intent = self._api.payment_intents.cancel(payment_id, options=_options(key))
        return _reached(intent, Status.CANCELLED)

    def retrieve(self, payment_id: str) -> Payment:
        with _errors():
            intent = self._api.payment_intents.retrieve(payment_id, {"expand": ["latest_charge"]})
        return self._payment(intent)

    def find(self, order_id: str, since: datetime, until: datetime) -> list[Payment]:
        with _errors():
            payment_ids = self._list.payment_ids(order_id, since, until)
        return [self.retrieve(each) for each in payment_ids]

    def refund_part(
        self, payment_id: str, amount_cents: int, reference: str | None, key: str | None = None
    ) -> Refund:
        metadata = {REFUND_ID: reference} if reference else {}
        fields: Any = {"payment_intent": payment_id, "amount": amount_cents, "metadata": metadata}
        try:
            with _errors():
                return refund_of(self._api.refunds.create(fields, _options(key)))
        except Invalid as error:  # no refund was made, and a person is told of each that fails
            raise Rejected(str(error)) from None

    def refunds(self, payment_id: str) -> list[Refund]:
        with _errors():
            newest_first = self._api.refunds.list({"payment_intent": payment_id, "limit": 100})
            return [refund_of(each) for each in newest_first.auto_paging_iter()][::-1]

    def recent_refunds(self, since: datetime, after: str | None) -> list[tuple[str, Refund]]:
        with _errors():
            page = self._api.refunds.list(_page(since, after))
        return [(str(each.payment_intent), refund_of(each)) for each in page.data]

    def recent_disputes(self, since: datetime, after: str | None) -> list[tuple[str, Dispute]]:
        with _errors():
            page = self._api.disputes.list(_page(since, after))
        return [(str(each.payment_intent), dispute_of(each)) for each in page.data]

    def ledger(self, since: datetime | None = None, pages: int | None = None) -> Iterator[Payment]:
        """Filtered here, because Stripe's search by metadata lags behind its writes."""
        query: Any = {"limit": 100, "expand": ["data.latest_charge"]}
        if since:
            query["created"] = {"gte": int(since.timestamp())}
        read = call if pages else patiently  # whoever limits the pages has no time to wait
        for _ in range(pages) if pages else count():
            page = read(self._page_of_payments, query)
            yield from (
                read(self._payment, each) for each in page.data if ORDER_ID in each.metadata
            )
            if not page.has_more:
                return
            query["starting_after"] = page.data[-1].id
        raise TooMany(f"the account has more than {pages} pages of payments")

    def _page_of_payments(self, query: Any) -> stripe.ListObject[stripe.PaymentIntent]:
        """Silence on the first page may be a wrong address. On a later one it will pass."""
        with _errors(no_answer=Busy if "starting_after" in query else Unclear):
            return self._api.payment_intents.list(query)

    def _payment(self, intent: stripe.PaymentIntent) -> Payment:
        """With its disputes, which cost a request if it has any."""
        if not getattr(intent.latest_charge, "disputed", False):
            return payment_of(intent)
        with _errors(no_answer=Busy):
            disputes = self._api.disputes.list({"payment_intent": intent.id}).auto_paging_iter()
            return replace(payment_of(intent), disputes=tuple(map(dispute_of, disputes)))

    @contextmanager
    def _allowed_in(self, payment_id: str, *statuses: Status) -> Iterator[None]:
        """A 400 is a definite no only if the payment's status explains it."""
        try:
            with _errors():
                yield
        except Invalid as error:
            if self.retrieve(payment_id).status in statuses:
                alerts.error("Stripe refused a request: %s", error)
                raise
            raise Rejected(str(error)) from None


@contextmanager
def _errors(no_answer: type[Unclear] = Unclear) -> Iterator[None]:
    try:
        yield
    except (stripe.AuthenticationError, stripe.PermissionError) as error:
        cause = f"Stripe refused the API key with {error.http_status}"  # str(error) leaks the key
        alerts.error(cause)
        raise Unclear(cause) from None
    except (stripe.CardError, stripe.IdempotencyError) as error:
        raise Rejected(str(error)) from None
    except stripe.InvalidRequestError as error:
        if error.code in BAD_AMOUNT:
            raise BadAmount(str(error)) from None
        raise (Rejected if _is_definite(error) else Invalid)(str(error)) from None
    except stripe.StripeError as error:
        if not (status := error.http_status):
            raise no_answer(f"Stripe gave no answer: {error}") from None
        is_busy = status == 429 or status >= 500
        raise (Busy if is_busy else Unclear)(f"Stripe gave {status}: {error}") from None


def _is_definite(error: stripe.InvalidRequestError) -> bool:
    """Whether the payment or the card is missing, or the card cannot be used."""
    text = str(error)
    if error.http_status == 404:
        return "Unrecognized request URL" not in text  # that one is a wrong address in our settings
    if error.code is None:  # as for a card's id that is used twice, or belongs to a Customer
        return error.param == "payment_method" or "previously used" in text
    return error.code in ("resource_missing", *UNUSABLE_CARD)


def _options(key: str | None) -> stripe.RequestOptions:
    return {"idempotency_key": key} if key else {}


def _page(since: datetime, after: str | None) -> Any:
    query = {"limit": PAGE, "created": {"gte": int(since.timestamp())}}
    return query | ({"starting_after": after} if after else {})


def _reached(intent: stripe.PaymentIntent, *wanted: Status) -> Payment:
    """A 200 is not yet a yes: the status in it decides."""
    payment = payment_of(intent)
    if payment.status not in (*wanted, Status.PROCESSING):
        raise Rejected(f"{intent.id} has the status {intent.status}")
    return payment
