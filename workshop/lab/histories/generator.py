"""The seeded generator of histories. It knows the shop's business, and nothing of any lesson.

Events drawn with no plan seldom meet: a crash must hit a refund, and its retry must come days
later. So each theme is a plot with blanks, and chance fills in the blanks.
"""

import random
from collections.abc import Callable, Iterator
from itertools import combinations

from workshop.lab.histories.player import PARTS

Pick = Callable[..., str]  # gives one of its arguments
Theme = Callable[[Pick], str]

DRAFTS = 150  # of each theme, from which its histories are chosen

FORWARD = ("take", "card", "charge", "confirm", "mail")
BACKWARD = ("put-back", "pay-back", "cancel")
MISHAPS = ("crash-before", "crash-after", "fail", "lose-reply", "lose", "duplicate", "delay")
UNCLEAR = ("lose-reply", "crash-after", "land-late", "land-last", "store-500")
PAID = "buy:ann:a:basket:good wait"
HELD = ("refunds-stay:pending", "refunds-stay:requires-action")


def mishaps(pick: Pick) -> str:
    """Two orders alike, two faults, and old messages that come again."""
    order = pick("basket:good", "basket:declined", "mug:no-capture")
    effects = FORWARD if order == "basket:good" else ("card", "put-back", "cancel")
    first, second = (f"{pick(*MISHAPS)}:{pick(*effects)}" for _ in range(2))
    later = pick("redeliver", "wipe")
    return f"{first} {second} buy:ann:a:{order} wait buy:bob:a:{order} wait {later}"


def lost_messages(pick: Pick) -> str:
    """A good order loses one message, and nothing else goes wrong."""
    return f"lose:{pick(*FORWARD)} {PAID}"


def bad_luck(pick: Pick) -> str:
    """A step's worker dies a few times, the step fails in the usual way, and more workers die."""
    step = pick("take", "card")
    deaths = f"crash-before:{step} " * 3
    return f"{deaths} fail:{step} {deaths} {PAID}"


def long_outages(pick: Pick) -> str:
    """An order comes in while a part is down for days. Days later, its messages come again."""
    return f"down:{pick(*PARTS)} {PAID} 2-days wipe up 5-minutes 2-days redeliver"


def endless_resends(pick: Pick) -> str:
    """A part is away for so long that whoever keeps asking is tempted to give up."""
    return pick(
        "down:inventory-workers buy:ann:a:mug:good 20-minutes many-more-tries 2-days wipe up",
        f"broker-is-full {PAID} many-more-tries",
    )


def busy_jobs(pick: Pick) -> str:
    """The jobs run while an order's news waits in the queue, so that a fault can let it pass."""
    news = pick("", "fail:confirm")
    return f"{news} down:orders-workers buy:ann:a:mug:good 90-seconds up jobs-first"


def absent_jobs(pick: Pick) -> str:
    """An order's time runs out, and its messages come before the jobs that would notice."""
    obstacle = pick("down:payments-workers", "lose:confirm lose:confirm")
    return f"{obstacle} {PAID} {pick('beat-away:11', 'beat-away:20')} up redeliver moment"


def copies_in_an_outage(pick: Pick) -> str:
    """Every message comes again while a part is down, and then all that still wait are lost."""
    return f"down:{pick('mail', 'provider')} {PAID} redeliver wait wipe up"


def frozen_workers(pick: Pick) -> str:
    """A step has written its rows and not committed them, when its order's deadline passes."""
    return f"{pick('freeze:take', 'freeze-after:card', 'freeze:confirm')} {PAID}"


def slow_originals(pick: Pick) -> str:
    """A step stalls before its call. Its copy makes the call, and dies before it says so."""
    call = pick("card", "charge")
    return f"cut-off:{call} pause:{call} {PAID} up"


def late_copies(pick: Pick) -> str:
    """Every message comes again when the provider has forgotten its keys."""
    refused = pick("basket:no-capture wait", "too-many:good wait delivery")
    return f"{pick('', 'fail:confirm')} {PAID} buy:bob:a:{refused} 2-days redeliver"


def backlogs(pick: Pick) -> str:
    """Orders pass each other, so that rows commit out of the order of their ids."""
    before, order = pick("", "buy:bob:b:mug:good wait"), pick("poster:good", "basket:declined")
    plot = pick(
        "overtake:save {}",
        "down:broker overtake:save {} up",
        "down:broker {} buy:ann:b:mug:good late-row up",
    )
    return f"{before} {plot.format(f'buy:ann:a:{order} buy:bob:a:poster:good')}"


def crossing_orders(pick: Pick) -> str:
    """One customer's order stalls half way, while another's runs from start to end."""
    return f"overtake:{pick('card', 'put-back')} buy:ann:a:basket:declined wait"


def keys(pick: Pick) -> str:
    """Customers share keys and repeat their requests, while the oldest key is purged."""
    stuck = pick("", "down:inventory-workers")
    later = "buy:bob:a:mug:good buy:ann:b:mug:good"
    first = "buy:ann:a:mug:good buy:bob:b:mug:good"
    return f"{first} wait {stuck} 16-days {later} wait 16-days ask-again up"


def shared_keys(pick: Pick) -> str:
    """Two different requests come with one key, at the same moment."""
    return f"two-requests-one-key {pick('', 'wait')} ask-again"


def changed_prices(pick: Pick) -> str:
    """A request is repeated when it would no longer be accepted as a new one."""
    return f"buy:ann:a:mug:good {pick('', 'wait')} dearer-mugs ask-again"


def unclear_charges(pick: Pick) -> str:
    """The provider acts, the shop does not hear of it, and its next try may come much later."""
    call = pick("card", "charge", "pay-back")
    order = "fail:confirm buy:ann:a:mug:good buy:bob:a:mug:no-capture wait"
    fault = pick("cut-off", "black-out")
    return f"{fault}:{call} {order if call in BACKWARD else PAID} {pick('90-seconds', '2-days')} up"


def lasting_faults(pick: Pick) -> str:
    """A step or an undo fails every time, and perhaps the card takes nothing back."""
    return pick(
        *(f"always-fail:{effect} buy:ann:a:mug:good" for effect in ("card", "mail")),
        "always-crash:charge buy:ann:a:mug:good",
        "always-fail:put-back buy:ann:a:mug:declined",
        "always-fail:pay-back fail:confirm buy:ann:a:mug:good buy:bob:a:mug:no-capture",
        "always-fail:confirm buy:ann:a:mug:no-refund",
        "always-fail:charge buy:ann:a:mug:no-void",
    )


def staff(pick: Pick) -> str:
    """While an order is under way, staff act on its payment."""
    return pick(
        *(f"down:orders-workers {PAID} {act} up" for act in ("staff-capture-part", "staff-cancel")),
        "buy:ann:a:mug:challenged wait approve-unheard staff-capture",
    )


def counts(pick: Pick) -> str:
    """Sales, a delivery and a count of the shelf all meet."""
    delivery = pick("slow-delivery", "delivery-in-a-rush")
    return f"buy:ann:a:{pick('mug:good', 'basket:declined')} {delivery}"


def cancels(pick: Pick) -> str:
    """A customer cancels at any step, perhaps twice, and an undo goes wrong."""
    fault = f"{pick(*MISHAPS)}:{pick(*BACKWARD)}"
    again = pick("cancel", "redeliver")
    return f"{fault} cancel-before:{pick(*FORWARD)} {PAID} {again}"


def challenges(pick: Pick) -> str:
    """Old and false events come before and after the customer's answer. Another card is slow."""
    other = pick("", "buy:bob:a:mug:processing wait")
    noise = pick("says-failed", "says-approved", "redeliver")
    answer = pick("approve", "deny", "approve-unheard")
    after = pick("says-failed", "says-approved", "cancel")
    return f"{other} buy:ann:a:mug:challenged wait {noise} 90-seconds {answer} wait {after}"


def second_challenges(pick: Pick) -> str:
    """A step stalls, so that it and its copy both try a card whose bank asks for the customer."""
    return f"pause:card buy:ann:a:mug:challenged wait {pick('', '90-seconds')} approve wait"


def late_answers(pick: Pick) -> str:
    """The customer answers too late for the sweep to notice, and the webhook meets trouble."""
    parts = ("orders-db", "broker", "payments-db", "provider")
    down = pick("", "commit-fails", *(f"down:{part}" for part in parts))
    noise = pick("", "says-approved 1-second")
    return f"buy:ann:a:mug:challenged wait last-minute {noise} {down} approve up wait"


def forgotten_refunds(pick: Pick) -> str:
    """A refund is made and the shop does not hear of it. It tries again when the key has gone."""
    state, end = pick(
        *("succeeded/", "succeeded/refund-sent-back", "pending/", "requires-action/"),
        *("pending/refund-ends:failed", "requires-action/refund-ends:canceled"),
    ).split("/")
    held = "" if state == "succeeded" else f"refunds-stay:{state}"
    before, after = pick("", "refund:5 wait", "staff-refund"), pick("", "staff-refund")
    unheard = f"{pick('cut-off', 'black-out')}:pay-back refund:5 wait"
    return f"{PAID} {before} {held} {unheard} {end} {after} 2-days up wait refunds-clear"


def unclear_refunds(pick: Pick) -> str:
    """Two refunds of one amount, and the answer to one of them is unclear."""
    unclear = f"{pick(*UNCLEAR)}:pay-back refund:mug"
    return f"{PAID} {pick('', *HELD)} {unclear} refund:5 wait refunds-clear"


def refunds_in_flight(pick: Pick) -> str:
    """A call has timed out and is still on its way, as the day ends and staff make a refund."""
    slow = f"{pick('land-late', 'land-last')}:pay-back"
    return f"{PAID} just-before-midnight {slow} refund:5 moment staff-refund wait"


def refund_limits(pick: Pick) -> str:
    """Equal refunds in every state, and disputes, are followed by a request for one more."""
    state = pick("", *HELD, "down:payments-workers")
    won = "dispute:open wait dispute:won"
    news = pick("", "refund-sent-back", "dispute:inquiry", "dispute:lost", won)
    last = pick("refund:25", "two-refunds-at-once")
    first = "refund:25 refund:25" if last == "refund:25" else "refund:25"
    return f"{PAID} {state} {first} wait {news} wait {last} up wait refunds-clear"


def restores(pick: Pick) -> str:
    """A backup is taken at some point of an order's life, and restored at a later one."""
    story = pick(
        f"buy:ann:a:basket:challenged wait backup {pick('approve', 'cancel')} wait",
        "buy:ann:a:basket:good backup wait refund:mug wait",
        f"backup {PAID} refund:rest wait",
        "backup cut-off:card buy:ann:a:basket:good wait",
    )
    databases = pick("orders", "inventory:payments", "orders:inventory", "orders:payments")
    return f"{story} {pick('', '2-days')} restore:{databases} wait"


# With how many histories of each a check plays.
THEMES: dict[Theme, int] = {
    mishaps: 3,
    lost_messages: 5,
    bad_luck: 1,
    long_outages: 9,
    endless_resends: 2,
    busy_jobs: 2,
    absent_jobs: 4,
    copies_in_an_outage: 2,
    frozen_workers: 3,
    slow_originals: 2,
    late_copies: 2,
    backlogs: 3,
    crossing_orders: 2,
    keys: 2,
    shared_keys: 1,
    changed_prices: 1,
    unclear_charges: 8,
    lasting_faults: 7,
    staff: 3,
    counts: 4,
    cancels: 5,
    challenges: 3,
    second_challenges: 1,
    late_answers: 6,
    forgotten_refunds: 7,
    unclear_refunds: 5,
    refunds_in_flight: 2,
    refund_limits: 8,
    restores: 8,
}


def generate(theme: Theme, seed: int = 0) -> Iterator[list[str]]:
    """Histories, each as its events. The first few use every choice, and the next every pair."""
    dice = random.Random(f"{theme.__name__} {seed}")
    drafts = dict(_draft(theme, dice) for _ in range(DRAFTS))
    met: set[object] = set()

    def news(text: str) -> tuple[int, int]:
        return len({*drafts[text]} - met), len({*combinations(drafts[text], 2)} - met)

    while drafts:
        picks = drafts.pop(best := max(drafts, key=news))
        met |= {*picks, *combinations(picks, 2)}
        yield best.split()


def _draft(theme: Theme, dice: random.Random) -> tuple[str, list[object]]:
    """A history, and what was picked for each of its blanks."""
    picks: list[object] = []

    def pick(*choices: str) -> str:
        picks.append((len(picks), choice := dice.choice(choices)))
        return choice

    return " ".join(theme(pick).split()), picks
