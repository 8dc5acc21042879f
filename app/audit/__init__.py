"""The audit: the one definition of correct, for tests and operators alike."""

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import chain, islice

from sqlalchemy import func, select

from app.audit import rules
from app.audit.account import Account, OneByOne, RecentPages
from app.audit.cases import UNREADABLE, cases
from app.audit.counting import counting
from app.audit.findings import Damage, Finding, Report
from app.audit.judge import judge
from app.audit.keys import repeated_keys
from app.audit.stock import stock_findings
from app.limits.waits import LONG_JOB_S, waiting_at_most
from app.progress.plan import plan
from steps.orders.models import Order, orders
from steps.provider import TooMany

__all__ = ["Damage", "Finding", "Report", "audit"]

MAX_FINDINGS = 1000
FEW = 10  # orders to check when other software's payments crowd ours out of the provider's list

# What each service adds to `rules.py`, for the orders placed since a time (None: all).
RULES: dict[str, Callable[[datetime | None], Iterator[Finding]]] = {
    "orders": repeated_keys,
    "payments": lambda since: iter(()),
    "inventory": lambda since: stock_findings(against_orders=since is None),
}


def audit(latest: int | None = None, live: bool = True, since: datetime | None = None) -> Report:
    """Check every order, or only the `latest` ones, or those placed `since` a time.

    A live shop moves between one read and the next, so there only what is seen twice counts.
    """
    if not latest:
        with waiting_at_most(LONG_JOB_S):
            return _check(Account(since), live)
    try:
        return _check(recent(latest), live)
    except TooMany:
        report = _check(OneByOne(_since(FEW)), live)
        return Report(report.orders, False, report.findings, report.elsewhere)


def recent(latest: int) -> RecentPages:
    """The part of the provider's account that belongs to the latest orders."""
    return RecentPages(_since(latest), _count(None, latest))


def service_findings(since: datetime | None) -> Iterator[Finding]:
    """What is not about one order, and what an added service checks by itself."""
    for name in (name for name in RULES if name in plan.services):
        try:
            yield from RULES[name](since)
        except UNREADABLE as error:
            text = f"the rule for {name} met a record that cannot be read: {error!r}"
            yield Finding(Damage.INCONSISTENT, name, text)


def _check(account: Account, live: bool) -> Report:
    since, elsewhere = account.since, 0

    def order_findings() -> Iterator[Finding]:
        nonlocal elsewhere
        elsewhere = 0
        for case in counting(cases(account, () if since else rules.TABLES), "orders"):
            yield from (found := judge(case))
            elsewhere += not found and case.paid_elsewhere

    def look() -> Iterator[Finding]:
        return chain(order_findings(), service_findings(since))

    count, findings = _count(since), list(islice(look(), MAX_FINDINGS))
    if live and 0 < len(findings) < MAX_FINDINGS:
        # Not by their text: the numbers in it move while a product is selling.
        suspected = {(each.damage, each.subject) for each in findings}
        findings = [each for each in look() if (each.damage, each.subject) in suspected]
    return Report(count, since is None, findings, elsewhere)


def _since(latest: int) -> datetime | None:
    """When the oldest of the latest orders was placed, if that leaves any out."""
    newest = select(Order.created_at).order_by(Order.created_at.desc())
    with orders.read() as session:
        edge = session.scalars(newest.offset(latest - 1).limit(2)).all()
    return edge[0] if len(edge) == 2 else None


def _count(since: datetime | None, at_most: int | None = None) -> int:
    some = select(Order.id).where(*[Order.created_at >= since] if since else []).limit(at_most)
    with orders.read() as session:
        return session.scalars(select(func.count()).select_from(some.subquery())).one()
