"""Setbacks: endings that leave the books right, and that some histories make unavoidable.

An outage past the deadline loses a sale on any code, and a closed card needs a person. So a setback
counts only against code that suffers it where the lesson's solution does not.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from workshop.lab.histories.player import has_a_lasting_fault
from workshop.lab.judge import PARKED, Findings, judge

if TYPE_CHECKING:
    from workshop.lab.shop import Shop

SALE_LOST = "sale lost"
LEFT_WAITING = "left waiting"  # for a fault that never heals, and nobody has been told
REFUND_REFUSED = "refund refused"
REPEAT_REFUSED = "repeat refused"
SETBACKS = frozenset([SALE_LOST, LEFT_WAITING, REFUND_REFUSED, REPEAT_REFUSED, PARKED])


def judge_history(shop: Shop) -> Findings:
    """The usual damage, and the setbacks. Unlike a listed scenario's, these faults may last."""
    letters = shop.dead_letters()
    lasting = has_a_lasting_fault(shop)
    for kind, text in judge(shop):
        waits = kind in ("stuck", "not mailed")
        if kind == PARKED or (waits and any(each.order_id[:8] in text for each in letters)):
            continue
        yield LEFT_WAITING if waits and lasting else kind, text
    for letter in letters:
        yield PARKED, f"{letter.task} is parked for a person: {letter.cause}"
    for order in shop.orders():
        if order.reason == "timed_out":
            yield SALE_LOST, f"order {str(order.id)[:8]} was cancelled as timed out"
    if shop.expected.refund_refused:
        yield REFUND_REFUSED, "a refund was refused, though the order had the money for it"
    if shop.expected.repeat_refused:
        yield REPEAT_REFUSED, "a customer who asked again was refused, though their order stands"
