"""Admission control: without it, overload makes every order late, and so none is sold.

A saga that times out has used as much of the workers as one that is confirmed, and then needs
its compensations too. So it is better to refuse an order than to start one that will be late.
"""

import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from app.limits.waits import GLANCE_S, waiting_at_most
from app.settings import Settings
from steps.clock import from_now
from steps.orders.models import Order, OrderStatus, Saga, State, orders
from steps.payments.challenges import read_challenges

LOOK_EVERY_S = 0.5  # so that a refusal costs the database next to nothing
LONGEST_WAIT_S = 20  # how much work, at the present rate, may wait while orders are flowing
BURST = 300  # this many may wait while orders are flowing, even if few were placed lately
SILENCE_S = 5  # with no confirmation for this long, the cause is an outage and not overload
AT_ONCE = 5_000  # ids in one query to payments
NEVER = float("-inf")
RATE_AFTER_AN_OUTAGE = 3  # orders a second: a cautious guess, since an outage shows no rate


@dataclass
class Admission:
    settings: Settings
    _full: bool = False
    _looked_at: float = NEVER
    _last_full_at: float = NEVER
    _at_the_bank: frozenset[str] = frozenset()

    def is_full(self) -> bool:
        if self.settings.shed_load and time.monotonic() > self._looked_at + LOOK_EVERY_S:
            # Other threads use the last answer during this look, and an old "full" may be wrong.
            self._full &= time.monotonic() < self._looked_at + 2 * LOOK_EVERY_S
            self._looked_at = time.monotonic()
            self._full = self._too_many_wait()
            self._looked_at = time.monotonic()  # so that slow looks do not follow one another
            if self._full:
                self._last_full_at = self._looked_at
        return self._full

    def _too_many_wait(self) -> bool:
        always, time_s = self.settings.min_backlog, self.settings.deadline_s
        with orders.read() as session:
            waiting = session.execute(_WAITING).scalar_one()
            if waiting < always / 2:  # any overload has ended
                self._last_full_at = NEVER
            if waiting < always:
                return False
            confirmed = select(func.count()).where(
                Order.status == OrderStatus.CONFIRMED, Order.created_at > from_now(-time_s)
            )
            lately, just_now = (
                session.execute(confirmed.where(Order.finished_at > from_now(-s))).scalar_one()
                for s in (min(LONGEST_WAIT_S, time_s / 3), SILENCE_S)
            )
        in_an_outage = RATE_AFTER_AN_OUTAGE * time_s
        if not just_now:
            most = max(lately, in_an_outage)
        elif self._looked_at < self._last_full_at + SILENCE_S:
            most = just_now  # the overload lasts, so a long queue would only make everyone wait
        else:
            most = max(lately, min(BURST, in_an_outage))
        return waiting >= most and waiting - self._count_at_the_bank() >= max(most, always)

    def _count_at_the_bank(self) -> int:
        """How many sagas wait for their customer, and so for no worker."""
        with orders.read() as session:
            started = session.scalars(select(Saga.order_id).filter_by(state=State.STARTED)).all()
        # While payments is down, those that were at the bank before are taken to be there still.
        with suppress(SQLAlchemyError), waiting_at_most(GLANCE_S):
            batches = (started[at : at + AT_ONCE] for at in range(0, len(started), AT_ONCE))
            self._at_the_bank = frozenset(chain.from_iterable(map(read_challenges, batches)))
        return len(self._at_the_bank.intersection(started))


_WAITING = select(func.count()).where(Saga.state == State.STARTED)
