"""Reconciliation: mending the books where that is certain, and naming the rest for a person.

It reads the cases that the audit reads. `decide.py` chooses the mends, and `mends.py` makes them.
"""

import time
from collections.abc import Iterator

from app.audit import rules, service_findings
from app.audit.account import Account
from app.audit.cases import Batch, Case, cases
from app.audit.counting import counting
from app.audit.judge import judge
from app.limits.waits import LONG_JOB_S, waiting_at_most
from app.reconcile import order, report
from app.reconcile.report import Item, Reconciliation

SETTLE_S = 2  # time for the steps that were running during the first look to finish


class WrongAccount(Exception):
    """The provider knows none of the shop's payments, so it cannot be the truth about them."""


def reconcile(apply: bool, account: Account | None = None, live: bool = True) -> Reconciliation:
    """Without `apply`, it changes nothing. In a live shop, only what is seen twice counts."""
    account, result = account or Account(None), Reconciliation(apply)
    with waiting_at_most(LONG_JOB_S):
        suspects = list(_first_look(account, result))
    if suspects and live:
        time.sleep(SETTLE_S)
    result.items = [_settle(case, apply) for case in counting(suspects, "orders that differ")]
    for item, case in zip(result.items, suspects, strict=True):
        if item.decision == report.SHORT_OF_STOCK:  # a later order may have given units back
            again = _settle(case, apply)
            item.mends, item.decision = item.mends + again.mends, again.decision
    result.items = [each for each in result.items if each.mends or each.decision]
    if apply or not result.mended:
        with waiting_at_most(LONG_JOB_S):
            result.items += _beyond_single_orders(account, live)
    return result


def _first_look(account: Account, result: Reconciliation) -> Iterator[Case]:
    known_to_the_provider = False
    for case in counting(cases(account, () if account.since else rules.TABLES), "orders"):
        kinds = {each.damage for each in judge(case)}
        result.orders += 1
        result.unfinished += bool(kinds & {*order.FOR_THE_WORKERS})
        result.elsewhere += not kinds and case.paid_elsewhere
        known_to_the_provider |= bool(case.payments)
        if kinds - {*order.FOR_THE_WORKERS} or order.planned(case):
            yield Case(case.id, case.payments, Batch([case.id], account, case.asked_at))
    if result.elsewhere and not known_to_the_provider:
        raise WrongAccount("it knows none of the shop's payments. Check SAGASHOP_STRIPE_KEY")


def _settle(suspect: Case, apply: bool) -> Item:
    case = order.read_again(suspect)
    found = [each.text for each in order.for_a_person(case, still_to_mend=False)]
    mends, short = order.mend(case) if apply else (order.planned(case), False)
    if apply and mends:
        case = order.read_again(case)
    left = order.for_a_person(case, still_to_mend=bool(mends) and not apply)
    decision = report.SHORT_OF_STOCK if short else order.decision_on(left)
    return Item(case.id, not order.is_lost(case), found, mends, decision)


def _beyond_single_orders(account: Account, live: bool) -> Iterator[Item]:
    findings = list(service_findings(account.since))
    if findings and live:
        suspected = {(each.damage, each.subject) for each in findings}
        again = service_findings(account.since)
        findings = [each for each in again if (each.damage, each.subject) in suspected]
    for each in findings:
        decision = order.decision_on([each]) if each.names_an_order else report.PRODUCT
        yield Item(each.subject, each.names_an_order, [each.text], decision=decision)
