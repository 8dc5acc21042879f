"""Running one demonstration at a time, in a thread of the web process."""

import logging
import threading
from dataclasses import dataclass, field
from datetime import datetime

from flask import Flask

from app import catalogue
from steps.clock import now
from steps.inventory import restock, shelf
from workshop import flags
from workshop.course import check, stages
from workshop.demos import traps
from workshop.demos.catalogue import Demonstration
from workshop.demos.shop import NEVER_REACHED, SKU, CannotGoOn, LiveShop
from workshop.demos.verdict import Books
from workshop.flags import Flags

ENOUGH_STOCK = 5

log = logging.getLogger(__name__)


@dataclass
class Run:
    demonstration: Demonstration
    shop: LiveShop
    started_at: datetime = field(default_factory=now)
    finished: bool = False
    damage: list[tuple[str, str]] = field(default_factory=list)  # each one's kind and text
    stopped_by: str = ""  # why there is no verdict
    errors: list[str] = field(default_factory=list)  # what the learner's code raised
    older_damage: bool = False  # the books did not balance when it began
    checking: bool = False
    verdict: check.Verdict | None = None  # of `lesson check`, if this is the learner's own code

    def start(self) -> None:
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self, why: str) -> None:
        self.shop.interruption = why
        self._thread.join()

    def _run(self) -> None:
        try:
            with self.shop.app.app_context():
                self._play()
        except CannotGoOn as why:
            self.stopped_by = str(why)
        except Exception as error:
            log.exception("The demonstration failed")
            self.stopped_by = f"It met an error: {error!r}"
        finally:
            self.errors = list(dict.fromkeys(self.shop.raised.lines(traps.ERRORS)))
            traps.clear()
            self.finished = True

    def _play(self) -> None:
        shop = self.shop
        _prepare(shop)
        books = Books()
        self.demonstration.play(shop)
        damage = list(books.damage_since(shop))
        if shop.raised.starting_with(traps.ARMED) and not damage:
            raise CannotGoOn(NEVER_REACHED)
        self.damage, self.older_damage = damage, bool(books.findings)
        if not damage and (stage := stages.active()) and stage.name == "mine":
            self.checking = True  # one failure survived says little of the next
            self.verdict = check.judged(stage, self._stop_if_asked)

    def _stop_if_asked(self) -> None:
        if self.shop.interruption:
            raise CannotGoOn(self.shop.interruption)


def why_not(app: Flask) -> str | None:
    """Why this shop can run no demonstration, if it cannot."""
    settings = app.extensions["settings"]
    if settings.stripe_key:
        return "A demonstration needs the sandbox's cards, so unset SAGASHOP_STRIPE_KEY."
    on_redis = (settings.broker_url or "").startswith("redis")
    if not (on_redis or flags.OWN_BROKER in Flags.inherited()):
        return "A demonstration needs Redis as the broker, so unset SAGASHOP_BROKER_URL."
    return None


def _prepare(shop: LiveShop) -> None:
    """Let earlier orders finish first, or one of them could spring the script's traps."""
    if SKU not in catalogue.on_sale():
        raise CannotGoOn("It buys a mug, which this shop does not sell. Choose another --data.")
    shop.raised.hoist(traps.RUNNING)
    shop.run()
    if shelf.levels()[SKU].available < ENOUGH_STOCK:
        restock.restock(SKU, ENOUGH_STOCK)
