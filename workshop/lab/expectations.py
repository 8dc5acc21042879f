"""What a scenario expects of one run. The books alone cannot say it: an empty shop balances."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sagalab import Chooser


@dataclass
class Expectations:
    ends: tuple[str, ...] = ()  # of each order, if no fault is added
    missed: list[str] = field(default_factory=list)  # what was not so on the way there
    turned_away: list[str] = field(default_factory=list)  # customers who gave up asking
    stocked: dict[str, int] = field(default_factory=dict)  # by what the staff were told
    causes: set[str] = field(default_factory=set)  # reasons to cancel that leave no trace
    refunded: int | None = None  # the cents that the customer must end up with
    refund_fails: bool = False  # so a person must be told
    refund_refused: bool = False  # an operator's request got a 409
    repeat_refused: bool = False  # an accepted request was refused when it was repeated
    staff_captured: bool = False  # so a cancelled order may have been charged
    faulted: bool = False  # the explorer has added a fault
    _sparing: bool = False

    def watching(self, chooser: Chooser) -> Chooser:
        def choose(*where: Any) -> Any:
            __tracebackhide__ = True
            fault = None if self._sparing else chooser(*where)
            self.faulted |= fault is not None
            return fault

        return choose

    @contextmanager
    def prelude(self) -> Iterator[None]:
        """No fault is tried in here: it only sets the scene, and other scenarios cover it."""
        before, self._sparing = self._sparing, True
        try:
            yield
        finally:
            self._sparing = before

    def memories(self) -> Hashable:
        unmet = () if self.faulted else tuple(self.missed)
        told = tuple(self.turned_away), tuple(self.stocked.items())
        refused = self.refund_refused, self.repeat_refused
        causes = frozenset(self.causes), self.staff_captured
        return self.faulted, unmet, told, refused, causes, self.refunded, self.refund_fails
