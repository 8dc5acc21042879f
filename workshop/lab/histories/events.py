"""What can happen in a history. No event names a task, so each means the same on any code.

An event that has nothing to act on, such as a cancel before any order, does nothing. So any event
can be left out of a history, and the rest can still be played.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

from sagalab import ALWAYS, Effect, Fault
from workshop.lab import effects
from workshop.lab.histories.player import BASKETS, CARDS, KEYS, MOMENT_S, PARTS, SERVICES, Player

CUSTOMERS = ("ann", "bob")
REFUSALS = 30  # how many messages a full broker turns away: a busy relay's tries in a moment
EFFECTS = {
    "save": effects.ORDER_SAVED,
    "take": effects.STOCK_TAKEN,
    "card": effects.CARD_TRIED,
    "charge": effects.MONEY_TAKEN,
    "confirm": effects.ORDER_CONFIRMED,
    "mail": effects.MAIL_SENT,
    "put-back": effects.STOCK_RETURNED,
    "pay-back": effects.MONEY_RETURNED,
    "cancel": effects.ORDER_CANCELLED,
}


class Event(NamedTuple):
    happen: Callable[[Player], object]
    route: str | None = None  # the blueprint that the shop must have for it


def _overtake(player: Player) -> None:
    """This order's rows take later ids than those of the stalled one, and commit first."""
    player.buy("cat", "a", "mug", "good")


FAULTS: dict[str, Callable[[Player, Effect], object]] = {
    "crash-before": lambda player, effect: player.shop.crash(before=effect),
    "crash-after": lambda player, effect: player.shop.crash(after=effect),
    "fail": lambda player, effect: player.shop.fail(effect),
    "lose-reply": lambda player, effect: player.shop.lose_reply(effect),
    "lose": lambda player, effect: player.shop.lose(effect),
    "duplicate": lambda player, effect: player.shop.duplicate(effect),
    "delay": lambda player, effect: player.shop.delay(effect),
    "land-late": lambda player, effect: player.shop.at_call(Fault.LAND_LATE, effect),
    "land-last": lambda player, effect: player.shop.at_call(Fault.LAND_LAST, effect),
    "store-500": lambda player, effect: player.shop.at_call(Fault.STORE_ERROR, effect),
    "always-fail": lambda player, effect: player.shop.fail(effect, times=ALWAYS),
    "always-crash": lambda player, effect: player.shop.crash(before=effect, times=ALWAYS),
    "pause": lambda player, effect: player.during(effect, partial(Player.wait, seconds=90)),
    "freeze": Player.freeze,
    "freeze-after": Player.freeze_after,
    "cut-off": Player.cut_off,
    "black-out": Player.black_out,
    "overtake": lambda player, effect: player.during(effect, _overtake),
}


def _event(method: Callable[..., object], *arguments: object, route: str | None = None) -> Event:
    return Event(lambda player: method(player, *arguments), route)


_bank = partial(_event, route="webhooks")
_refund = partial(_event, Player.refund, route="refunds")
_provider = partial(_event, Player.at_the_provider, route="refunds")

EVENTS: dict[str, Event] = {
    **{
        ":".join(["buy", *order]): _event(Player.buy, *order)
        for order in product(CUSTOMERS, KEYS, BASKETS, CARDS)
    },
    "two-requests-one-key": _event(Player.reuse_a_key_at_once),
    "ask-again": _event(Player.ask_again),
    "dearer-mugs": _event(Player.raise_the_price),
    "cancel": _event(Player.cancel, route="cancel"),
    **{
        f"cancel-before:{name}": _event(Player.during, effect, Player.cancel, route="cancel")
        for name, effect in EFFECTS.items()
    },
    "delivery": _event(Player.restock),
    "slow-delivery": _event(Player.deliver_during_a_count),
    "delivery-in-a-rush": _event(Player.deliver_during_a_rush),
    "staff-capture-part": _event(Player.staff_close, 500),
    "staff-capture": _event(Player.at_the_provider, None, "capture", None, False),
    "staff-cancel": _event(Player.staff_close, None),
    "approve": _bank(Player.answer, True),
    "approve-unheard": _bank(Player.answer, True, False),
    "deny": _bank(Player.answer, False),
    "says-approved": _bank(Player.announce, True),
    "says-failed": _bank(Player.announce, False),
    "refund:5": _refund(500),
    "refund:25": _refund(2500),
    "two-refunds-at-once": _event(Player.refund_twice_at_once, 2500, route="refunds"),
    "refund:mug": _refund(500, {"MUG": 1}),
    "refund:rest": _refund(None),
    "staff-refund": _provider("refund.created", "refund", 500, False),
    **{
        f"refunds-stay:{state}": _provider(None, "hold_refunds", state.replace("-", "_"))
        for state in ("pending", "requires-action")
    },
    **{
        f"refund-ends:{state}": _provider("refund.updated", "end_refund", state, False)
        for state in ("succeeded", "failed", "canceled")
    },
    "refunds-clear": _event(Player.clear_refunds, route="refunds"),
    "refund-sent-back": _provider("refund.failed", "fail_refund", False),
    **{
        f"dispute:{state}": _provider("charge.dispute.updated", "dispute", state, False)
        for state in ("inquiry", "open", "won", "lost")
    },
    "moment": _event(Player.wait, 0),
    "1-second": _event(Player.wait, 1),
    "wait": _event(Player.wait, MOMENT_S),
    "90-seconds": _event(Player.wait, 90),
    "5-minutes": _event(Player.wait, 5 * 60),
    "20-minutes": _event(Player.wait, 20 * 60),
    "many-more-tries": _event(Player.go_on_trying),
    "last-minute": _event(Player.wait_until_the_last_minute),
    "just-before-midnight": _event(Player.skip_to_midnight),
    **{f"beat-away:{minutes}": _event(Player.lose_time, minutes) for minutes in (11, 20)},
    "jobs-first": _event(Player.skip, 0),
    "2-days": _event(Player.skip, 2),
    "16-days": _event(Player.skip, 16),
    **{f"down:{part}": _event(Player.take_down, part) for part in PARTS},
    "up": _event(Player.bring_up),
    "backup": _event(Player.back_up, route="reconcile"),
    **{
        ":".join(["restore", *names]): _event(Player.restore, *names, route="reconcile")
        for size in (1, 2, 3)
        for names in combinations(SERVICES, size)
    },
    "late-row": _event(Player.commit_a_row_late),
    "commit-fails": Event(lambda player: player.shop.fail(effects.COMMIT)),
    "broker-is-full": Event(lambda player: player.shop.fail(effects.PUBLISH, times=REFUSALS)),
    "redeliver": Event(lambda player: player.shop.redeliver_everything()),
    "wipe": Event(lambda player: player.shop.broker.wipe()),
    **{
        f"{fault}:{name}": _event(arm, effect)
        for (fault, arm), (name, effect) in product(FAULTS.items(), EFFECTS.items())
    },
}
