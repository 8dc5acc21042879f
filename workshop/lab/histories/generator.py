"""The seeded generator of histories. It knows the shop's business, and nothing of any lesson.

Events drawn with no plan seldom meet: a crash must hit a refund, and its retry must come days
later. So each theme is a plot with blanks, and chance fills in the blanks.
"""

import random
from collections.abc import Callable, Iterator

from workshop.lab.histories.events import PARTS

FORWARD = ("take", "card", "charge", "confirm", "mail")
BACKWARD = ("put-back", "pay-back", "cancel")
MISHAPS = ("crash-before", "crash-after", "fail", "lose-reply", "lose", "duplicate", "delay")
UNCLEAR = ("lose-reply", "crash-after", "land-late", "land-last", "store-500")
SALES = ("mug:good", "basket:good")
REFUSALS = ("basket:declined", "too-many:good", "basket:no-capture")


class Dealer:
    """Deals each set of choices like a pack of cards, so that a few histories use them all."""

    def __init__(self, seed: str) -> None:
        self.dice = random.Random(seed)
        self.packs: dict[tuple[str, ...], list[str]] = {}

    def __call__(self, *choices: str) -> str:
        if not self.packs.get(choices):
            self.packs[choices] = sorted(choices, key=lambda _: self.dice.random())
        return self.packs[choices].pop()


def mishaps(deal: Dealer) -> str:
    """Two orders alike, two faults, and old messages that come again."""
    order = deal(*SALES, *REFUSALS)
    effects = FORWARD if order in SALES else ("take", "card", *BACKWARD)
    first, second = (f"{deal(*MISHAPS)}:{deal(*effects)}" for _ in range(2))
    later = deal("", "redeliver", "restock redeliver", "2-days redeliver", "wipe")
    return f"{first} {deal('', second)} buy:ann:a:{order} wait buy:bob:a:{order} wait {later}"


def outages(deal: Dealer) -> str:
    """Orders come in while a part is down, for a moment or past every deadline."""
    orders = f"buy:ann:a:{deal(*SALES, *REFUSALS)} {deal('', 'buy:bob:a:mug:good')}"
    length = deal("wait", "90-seconds", "20-minutes", "wait 2-days")
    return f"down:{deal(*PARTS)} {orders} {length} {deal('', '', 'wipe')} up"


def backlogs(deal: Dealer) -> str:
    """Orders pass each other, so that rows commit out of the order of their ids."""
    before = deal("", "buy:bob:b:mug:good wait")
    broker = deal("", "down:broker")
    stall = f"overtake:{deal('save', 'save', *FORWARD)}"
    orders = f"buy:ann:a:{deal('mug:good', 'poster:good', 'basket:declined')}"
    return f"{before} {broker} {stall} {orders} {deal('', 'buy:bob:a:poster:good')} up"


def keys(deal: Dealer) -> str:
    """Customers share keys and repeat their requests, while old keys are purged."""
    names = ("ann:a", "ann:b", "bob:a", "bob:b")
    first, second = deal(*(f"{one} {other}" for one in names for other in names)).split()
    gap = deal("16-days", "16-days", "2-days")
    stuck = deal("", "", "down:inventory-workers")
    return (
        f"{stuck} buy:{first}:mug:good wait {gap} buy:{second}:{deal(*SALES)} wait "
        f"16-days ask-again up"
    )


def unclear_charges(deal: Dealer) -> str:
    """The provider acts, the shop does not hear of it, and its next try comes much later."""
    order = deal("mug:good", "mug:good", "basket:no-capture")
    undo = deal("", "fail:confirm", "lose:confirm")
    fault = f"{deal('cut-off', 'black-out', *UNCLEAR)}:{deal('card', 'charge', 'pay-back')}"
    length = deal("wait", "20-minutes", "2-days")
    return f"{undo} {fault} buy:ann:a:{order} wait {length} up wait {deal('', 'redeliver')}"


def lasting_faults(deal: Dealer) -> str:
    """A fault that never heals: a step that always fails, or a card that takes nothing back."""
    step, undo = (deal("always-fail", "always-fail", "always-crash") for _ in range(2))
    return deal(
        f"{step}:{deal(*FORWARD)} buy:ann:a:mug:good",
        f"{undo}:{deal(*BACKWARD)} buy:ann:a:basket:{deal('declined', 'no-capture')}",
        *(
            f"always-fail:{effect} buy:ann:a:mug:{card}"
            for effect, card in (("confirm", "no-refund"), ("charge", "no-void"))
        ),
    )


def cancels(deal: Dealer) -> str:
    """A customer cancels at any step, perhaps twice, and perhaps while an undo goes wrong."""
    fault = deal("", f"{deal(*MISHAPS)}:{deal(*BACKWARD)}")
    order = deal(*SALES, "basket:declined", "mug:no-void")
    again = deal("", "cancel", "redeliver")
    return f"{fault} cancel-before:{deal(*FORWARD)} buy:ann:a:{order} wait {again}"


def challenges(deal: Dealer) -> str:
    """The customer answers their bank early or late, and the webhook meets trouble."""
    noise = deal("", "", "says-failed wait", "says-approved wait", "redeliver wait")
    pause = deal("", "90-seconds", "last-minute", "last-minute")
    down = deal("", "down:orders-db", "down:broker", "down:payments-db", "down:provider")
    answer = deal("approve", "approve", "approve", "deny", "approve-unheard")
    after = deal("", "", "says-failed", "says-approved", "cancel")
    return f"buy:ann:a:mug:challenged wait {noise} {pause} {down} {answer} up wait {after}"


def _paid_order(deal: Dealer) -> str:
    slow = deal("", "refunds-stay:pending", "", "refunds-stay:requires-action")
    return f"buy:ann:a:basket:good wait {slow} {deal('', '', 'refund:5 wait', 'dashboard-refund')}"


def unclear_refunds(deal: Dealer) -> str:
    """A refund is made and the shop does not hear of it. Much happens before it tries again."""
    fault = deal("cut-off", "cut-off", "black-out", deal(*UNCLEAR))
    meanwhile = deal("", "dashboard-refund", "refund-sent-back", "refund-ends:canceled", "refund:5")
    length = deal("2-days", "2-days", "2-days", "wait")
    refund = deal("refund:5", "refund:mug")
    return f"{_paid_order(deal)} {fault}:pay-back {refund} wait {meanwhile} {length} up"


def refund_limits(deal: Dealer) -> str:
    """Refunds in every state, and disputes, are followed by a request for what is left."""
    news = deal(
        *("", "", "refund-sent-back", "refund-ends:failed", "refund-ends:succeeded"),
        *("dispute:open", "dispute:lost", "dispute:inquiry", "dispute:open wait dispute:won"),
    )
    first = deal("refund:40 wait", "refund:40 wait", "down:payments-workers refund:40")
    other = deal("", "", "buy:bob:a:basket:good wait refund:40 wait")
    return f"{other} {_paid_order(deal)} {first} {news} wait {deal('refund:40', 'refund:rest')} up"


def restores(deal: Dealer) -> str:
    """A backup is taken at some point of an order's life, and restored at a later one."""
    story = deal(
        "buy:ann:a:basket:challenged wait backup approve wait",
        f"buy:ann:a:basket:challenged wait backup {deal('cancel', 'deny', '')} wait",
        f"buy:ann:a:basket:good backup wait {deal('refund:mug', 'refund:rest')} wait",
        f"buy:ann:a:basket:good wait backup {deal('refund:mug', 'dispute:lost')} wait",
        f"backup buy:ann:a:basket:good wait {deal('', 'refund:mug', 'refund:rest')} wait",
        f"buy:ann:a:basket:{deal('declined', 'no-capture')} backup wait",
        f"backup cut-off:{deal('card', 'charge', 'confirm')} buy:ann:a:basket:good wait",
    )
    some = ("orders", "inventory", "payments", "inventory:payments", "orders:inventory")
    restore = f"restore:{deal(*some, 'orders:payments', 'orders:inventory:payments')}"
    return f"{story} {deal('', '2-days')} {restore} wait {deal('', 'refund:5')}"


Theme = Callable[[Dealer], str]
THEMES: tuple[Theme, ...] = (
    *(mishaps, outages, backlogs, keys, unclear_charges, lasting_faults),
    *(cancels, challenges, unclear_refunds, refund_limits, restores),
)


def generate(theme: Theme, seed: int = 0) -> Iterator[list[str]]:
    """Histories without end, each as its events. One may come more than once."""
    deal = Dealer(f"{theme.__name__} {seed}")
    while True:
        yield theme(deal).split()
