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
            if (unread := max(self._newest - OVERLAP_S, self._first)) <= last:
                self._read(unread, last)
            return sorted(self._ids.get(order_id, ()))

    def _start_at(self, second: int) -> None:
        self._first = self._newest = second  # every payment between these two has been read
        self._ids: dict[str, set[str]] = defaultdict(set)

    def _read(self, first: int, last: int) -> None:
        query: Any = {"limit": 100, "created": {"gte": first, "lte": last}}
        newest = self._newest
        for intent in self._intents.list(query).auto_paging_iter():
            newest = max(newest, intent.created)
            if ORDER_ID in intent.metadata:
                self._ids[intent.metadata[ORDER_ID]].add(intent.id)
        self._newest = newest  # only now, since an error on any page leaves a gap
