"""The payment provider, with the switches that slow it down and lose a reply."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from steps.provider import Provider, Unclear
from workshop import flags
from workshop.demos import traps
from workshop.flags import Flags
from workshop.lab.effects import CARD_TRIED, MONEY_RETURNED, MONEY_TAKEN

SLOW_S = 4  # time enough to kill the worker in the middle of a call
# The calls that move money, and the effects by which a demonstration names them.
EFFECTS = {
    "confirm": (CARD_TRIED,),
    "capture": (MONEY_TAKEN,),
    "charge": (CARD_TRIED, MONEY_TAKEN),
    "cancel": (MONEY_RETURNED,),
    "refund": (MONEY_RETURNED,),
    "refund_part": (MONEY_RETURNED,),
}


@dataclass
class SwitchedProvider:
    provider: Provider
    switches: Flags

    def __getattr__(self, name: str) -> Any:
        return partial(self._call, name) if name in EFFECTS else getattr(self.provider, name)

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """The switches let the money move at once. It is the reply that is slow, or lost."""
        traps.pause_if_asked("before", *EFFECTS[name])
        if traps.spring(traps.FAIL, *EFFECTS[name]):
            raise Unclear("the provider answered 500")
        payment = getattr(self.provider, name)(*args, **kwargs)
        traps.pause_if_asked("after", *EFFECTS[name])
        if flags.PROVIDER_SLOW in self.switches:
            time.sleep(SLOW_S)
        if switched := self.switches.lower(flags.LOSE_REPLY):
            self.switches.strike(f"The provider's reply to the call “{name}” was lost.")
        if switched or traps.spring(traps.LOSE_REPLY, *EFFECTS[name]):
            raise Unclear("the provider did not answer in time")
        return payment
