"""Holding one order's case to the rules."""

from app.audit import rules
from app.audit.cases import UNREADABLE, Case
from app.audit.findings import Damage, Finding
from app.audit.lost import lost_order


def judge(case: Case) -> list[Finding]:
    """A value that cannot be read, such as an unknown status, is one more finding."""
    try:
        return _findings(case)
    except UNREADABLE as error:
        text = f"order {case.id[:8]} has a record that cannot be read: {error!r}"
        return [Finding(Damage.INCONSISTENT, case.id, text)]


def _findings(case: Case) -> list[Finding]:
    if not (order := case.order):
        return list(lost_order(case, rules.TABLES))
    if case.moved_since:
        return []
    faults = [fault for rule in rules.EFFECTS for fault in rule(case, order)]
    if not faults and order.lines:  # otherwise these would only say the same in other words
        faults = [fault for rule in rules.RECORDS for fault in rule(case, order)]
    return [Finding(damage, case.id, f"order {case.id[:8]} {text}") for damage, text in faults]
