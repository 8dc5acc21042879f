"""`decide` has few inputs, so the lesson's rules are checked on them all."""

from itertools import product

from app.reconcile.decide import decide
from app.reconcile.facts import Facts, Mend
from steps.orders.models import State
from workshop.course.marks import red_before

PRICE = 1800
MONEY = [  # captures, paid and kept
    *((0, 0, 0), (1, 500, 500), (1, 500, 0), (2, 2 * PRICE, 2 * PRICE), (2, 2 * PRICE, PRICE)),
    *((1, PRICE, kept) for kept in (PRICE, 1300, 0)),
]
CASES = [
    Facts(state, state and PRICE, *money, undone)
    for state, undone in product([*State, None], [False, True])
    for money in MONEY + [(1, 0, 0)] * undone  # the saga's own undo has refunded it
]


def rules(order):
    """Each rule that applies: its words, the mends that it needs in order, and those it forbids."""
    if order.captures > 1:
        yield "two charges are left to a person", [], list(Mend)
        return
    yield "payments must know the payment", [Mend.LINK_PAYMENT], []
    pending = order.state in (State.STARTED, State.PAYMENT_APPROVED)
    undos = [Mend.VOID_PAYMENT, Mend.RELEASE_STOCK]
    if order.state in (None, State.CANCELLED):
        write_off = [] if order.state else [Mend.WRITE_OFF]
        if order.kept_cents:
            yield "money that was kept is a person's decision", [], undos + write_off
        elif write_off and order.paid_cents:
            yield "goods that may have left are written off", write_off, [Mend.RELEASE_STOCK]
        else:
            yield "no sale keeps no authorization", [Mend.VOID_PAYMENT], []
            yield "no sale keeps no stock", [Mend.RELEASE_STOCK, *write_off], []
        yield "no sale takes no stock", [], [Mend.SELL_STOCK]
    elif pending and order.undone:
        yield "it was being undone", [Mend.CANCEL], [Mend.CONFIRM, Mend.SELL_STOCK]
    elif order.state is State.COMPENSATING:
        yield "its saga is undoing it", [], [Mend.SELL_STOCK]
    else:
        yield "nothing may undo it", [], undos + [Mend.CANCEL] * pending
        if order.paid_cents == order.total_cents:
            sale = [Mend.CONFIRM] * pending + [Mend.SELL_STOCK, Mend.RETURN_STOCK]
            yield "it was paid in full", sale, []
            yield "a refused sale ends the list", [Mend.RECORD_REFUNDS, Mend.SELL_STOCK], []
        elif order.state is State.PAYMENT_APPROVED:
            yield "its saga will not take the stock again", [Mend.SELL_STOCK], [Mend.CONFIRM]
        elif pending:
            yield "it is left to its saga", [], [Mend.CONFIRM, Mend.SELL_STOCK]


@red_before("decide(")
def test_the_rules_hold_for_every_set_of_facts():
    for order in CASES:
        mends = list(dict.fromkeys(decide(order)))
        gives = f"decide({order}) gives [{', '.join(mend.name for mend in mends)}]"
        for why, needed, forbidden in rules(order):
            wanted = ", then ".join(mend.name for mend in needed)
            in_order = [mend for mend in mends if mend in needed]
            assert in_order == needed, f"{gives}, but {why}, so it needs {wanted}"
            harmful = [mend.name for mend in mends if mend in forbidden]
            assert not harmful, f"{gives}, but {why}, so it must not have {harmful[0]}"
