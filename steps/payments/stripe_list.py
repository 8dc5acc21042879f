"""Finding an order's payments in Stripe's list.

Stripe can search by metadata, but its search lags behind its writes, and its list does not. The
list has no filter but time, so each process keeps what it has read. Without that, a backlog of
a thousand orders would read the same pages a thousand times.
"""

from collections import defaultdict
from datetime import datetime
from threading import Lock
from typing import Any

import stripe

from steps.payments.stripe_objects import ORDER_ID

OVERLAP_S = 5  # a payment that was still being written at the last reading is among the newest
KEPT_S = 3600  # how much of the list stays in memory


class PaymentList:
    def __init__(self, intents: stripe.PaymentIntentService) -> None:
        self._intents, self._lock = intents, Lock()
        self._start_at(0)

    def payment_ids(self, order_id: str, since: datetime, until: datetime) -> list[str]:
        first, last = int(since.timestamp()), int(until.timestamp())
        with self._lock:
            if not self._first <= first <= min(self._newest, self._first + KEPT_S):
                self._start_at(first)
            self._read_on()  # a task may have run out of time, or met an error, between two pages
            if (unread := max(self._newest - OVERLAP_S, self._first)) <= last:
                self._query: Any = {"limit": 100, "created": {"gte": unread, "lte": last}}
                self._read_on()
            return sorted(self._ids.get(order_id, ()))

    def _start_at(self, second: int) -> None:
        self._first = self._newest = second  # once `_query` is done, all between these is read
        self._ids: dict[str, set[str]] = defaultdict(set)
        self._query = None  # for the next page, while there is one

    def _read_on(self) -> None:
        while self._query:
            page = self._intents.list(self._query)
            for intent in page.data:
                self._newest = max(self._newest, intent.created)
                if ORDER_ID in intent.metadata:
                    self._ids[intent.metadata[ORDER_ID]].add(intent.id)
            self._query = page.has_more and self._query | {"starting_after": page.data[-1].id}
