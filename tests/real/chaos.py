"""The chaos run: `python -m tests.real.chaos [--orders 1000] [--seed 1]`.

The seed fixes the baskets, the cards, the faults and the order at which each one strikes. What
a fault interrupts is up to the scheduler. As a supervisor would, it starts again what it has
killed. The only repair is `reconcile --apply`, after a database is restored from a backup.
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from secrets import token_hex

import click

from app.audit import audit
from app.reconcile import reconcile
from app.reconcile.facts import Mend
from steps.money import dollars
from steps.provider import Status
from tasks.broker import QUEUES
from tests.backups import Backup
from tests.real.people import AFTERWARDS, AT_THE_BANK, Purchase, answer_the_bank, follow_up
from tests.real.shop import Shop, databases_on
from workshop.servers import NotInstalled, Postgres, Redis, wait_until

TIMES = {
    "provider_timeout_s": 2,
    "visibility_timeout_s": 5,
    "sweep_interval_s": 1,
    "resend_after_s": 8,
}
CHALLENGED = "pm_card_threeDSecure2Required"
CARDS = {
    "pm_card_visa": 68,
    CHALLENGED: 20,
    "pm_card_visa_chargeDeclined": 8,
    "pm_card_captureFail": 4,
}
FOLLOWED_UP = 0.25  # of the orders, if they are confirmed
FAULTS = (
    *(f"kill -9 {name}" for name in (*QUEUES, "beat", "a pool child")),
    *("wipe Redis", "freeze Redis", "restart Redis", "crash PostgreSQL"),
    *("restore inventory and payments", "restore orders"),
)
CLIENTS = 4
PLENTY = 1_000_000
MOST_PENDING = 30  # customers wait, so that each fault strikes a shop that is at work


class Chaos:
    def __init__(self, shop, postgres, redis, seed):
        self.shop, self.postgres, self.redis = shop, postgres, redis
        self.seed, self.dice = seed, random.Random(seed)
        self.struck, self.posts_repeated = Counter(), []
        self.prices = {shop.product(PLENTY, cents): cents for cents in (499, 1800, 2500, 4000)}
        self.sold_out = shop.product(0)
        self.at_the_bank, self.afterwards = cycle(AT_THE_BANK), cycle(AFTERWARDS)
        self.followed_up, self.mends = Counter(), Counter()
        self.cancelled_by_reconcile = set()

    def run(self, orders, orders_per_fault):
        """Returns the figures, and whatever is wrong."""
        purchases = [self.choose() for _ in range(orders)]
        self.unattended = [each for each in purchases if each.at_the_bank or each.afterwards]
        faults = cycle(self.dice.sample(FAULTS, len(FAULTS)))
        storm = self.shop.folder / "storm"
        storm.write_text(str(self.seed))
        started = time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as clients:
            for first in range(0, orders, orders_per_fault):
                if (fault := next(faults)) == "restore inventory and payments":
                    self.back_up("inventory", "payments")
                self.posts = posts = [
                    clients.submit(self.buy, each) for each in purchases[first:][:orders_per_fault]
                ]
                posts[len(posts) // 2].result()
                self.attend()
                self.strike(fault)
                for post in posts:
                    post.result()
                self.shop.wait_for(lambda: self.attend() <= MOST_PENDING, "the shop to catch up")
        last_order = time.monotonic()
        self.shop.wait_for(self.all_have_ended, "every order to end", 400)
        storm.unlink()
        ended = time.monotonic()
        time.sleep(3)  # for the provider's late calls to land
        outcomes = [self.shop.status(each.order_id) for each in purchases]
        times = {
            "Seconds in all": ended - started,
            "Seconds after the last order": ended - last_order,
        }
        figures = self.figures(purchases, outcomes) | {
            name: round(each) for name, each in times.items()
        }
        return figures, list(self.wrongs(purchases, outcomes))

    def choose(self):
        skus = self.dice.sample([*self.prices], self.dice.randint(1, 3))
        if self.dice.random() < 0.05:
            skus[-1] = self.sold_out
        [card] = self.dice.choices([*CARDS], [*CARDS.values()])
        purchase = Purchase({sku: self.dice.randint(1, 3) for sku in skus}, card)
        if card == CHALLENGED and self.sold_out not in skus:
            purchase.at_the_bank = next(self.at_the_bank)
        if self.dice.random() < FOLLOWED_UP and self.deserved(purchase) == "confirmed":
            purchase.afterwards = next(self.afterwards)
        return purchase

    def buy(self, purchase):
        """After a 503, from an outage or a busy shop, the client tries again with the same key."""

        def post():
            reply = self.shop.post(purchase.basket, purchase.card, key=str(id(purchase)))
            if reply.status_code == 503:
                self.posts_repeated.append(purchase)
                return time.sleep(0.5)
            assert reply.status_code == 202, reply.text
            return reply.json()["id"]

        purchase.order_id = wait_until(post, "an order to be taken")

    def attend(self):
        """Let customers and operators act on the orders so far. Returns how many are pending."""
        placed = [each for each in self.unattended if each.order_id]
        pending = self.shop.sql("orders", "SELECT id FROM orders WHERE status = 'pending'")
        for purchase in placed:
            if purchase.order_id not in pending:
                self.unattended = [each for each in self.unattended if each is not purchase]
                if purchase.afterwards and self.shop.order(purchase.order_id).confirmed_at:
                    follow_up(self.shop, purchase)
                    self.followed_up[purchase.afterwards] += 1
            elif purchase.at_the_bank:
                answer_the_bank(self.shop, purchase)
        return len(pending)

    def all_have_ended(self):
        return not (self.attend() or self.unattended or self.shop.unfinished())

    def strike(self, fault):
        self.struck[fault] += 1
        match fault.removeprefix("kill -9 "):
            case "wipe Redis":
                self.redis.wipe()
            case "freeze Redis":
                with self.redis.frozen():
                    time.sleep(self.dice.uniform(2, 7))
            case "restart Redis":
                self.redis.restart()
            case "crash PostgreSQL":
                self.postgres.restart()
            case "restore inventory and payments":
                self.restore()
            case "restore orders":  # from a backup that has every order, so that none is lost
                wait(self.posts)
                self.back_up("orders")
                time.sleep(3)
                self.restore()
            case "a pool child":
                worker = self.shop.ready(self.dice.choice(QUEUES))
                with suppress(ProcessLookupError):
                    os.kill(self.shop.wait_for(worker.children, "a child")[0].pid, signal.SIGKILL)
            case "beat" if "beat" not in self.shop.processes:  # it is a thread of each worker
                self.strike("kill -9 orders")
            case name:
                self.shop.processes[name].kill()
                self.shop.processes[name].start()

    def back_up(self, *names):
        self.backup = Backup(self.shop.app, self.shop.folder / token_hex(4), names)

    def restore(self):
        """By the steps of docs/restoring.md, except that the web server goes on taking orders."""
        stopped = [process for name, process in self.shop.processes.items() if name != "web"]
        for process in stopped:
            process.kill()
        self.backup.restore()
        self.redis.wipe()
        for item in reconcile(apply=True).items:
            self.mends.update(item.mends)
            if Mend.CANCEL in item.mends:
                self.cancelled_by_reconcile.add(item.subject)
        for process in stopped:
            process.start()

    def wrongs(self, purchases, outcomes):
        """The audit, and then a count of our own, from what the customers asked for."""
        yield from (finding.text for finding in audit(live=False).findings)
        yield from (f"parked {each.task}: {each.cause}" for each in self.shop.dead_letters())
        owed, units = Counter(), Counter()
        for purchase, outcome in zip(purchases, outcomes, strict=True):
            if outcome not in self.allowed(purchase):
                yield f"order {purchase.order_id} is {outcome}, not {self.deserved(purchase)}"
            if outcome == "confirmed":
                units.update({} if purchase.afterwards == "full refund" else purchase.basket)
                costs = (self.prices.get(sku, 0) * n for sku, n in purchase.basket.items())
                owed[purchase.order_id] = sum(costs)
        if (taken := self.money(Status.CAPTURED)) != owed:
            yield f"cents taken and not owed: {taken - owed}; owed and not taken: {owed - taken}"
        promised = +Counter({each.order_id: each.refund_cents for each in purchases})
        if (given := self.money(Status.CAPTURED, "refunded_cents")) != promised:
            yield f"cents refunded too much: {given - promised}; too little: {promised - given}"
        if self.money(Status.REQUIRES_ACTION):
            yield "a challenge is still open"
        if held := self.money(Status.AUTHORIZED):
            yield f"cents still set aside: {held}"
        for sku in self.prices:
            if self.shop.stock(sku) != (PLENTY - units[sku], 0, units[sku]):
                yield f"{sku} stands at {self.shop.stock(sku)}, and {units[sku]} were bought"
        if self.shop.sql("orders", "SELECT count(*) FROM orders") != [len(purchases)]:
            yield "a repeated request placed a second order"

    def allowed(self, purchase):
        """If a restore has erased an order's refusal, reconcile cancels it as timed out."""
        deserved = self.deserved(purchase)
        if deserved != "confirmed" and purchase.order_id in self.cancelled_by_reconcile:
            return deserved, "timed_out"
        return (deserved,)

    def deserved(self, purchase):
        if self.sold_out in purchase.basket:
            return "out_of_stock"
        if purchase.at_the_bank:
            return AT_THE_BANK[purchase.at_the_bank]
        return "confirmed" if purchase.card == "pm_card_visa" else "card_declined"

    def money(self, status, field="amount_cents"):
        cents = Counter()
        for payment in self.shop.ledger():
            if payment.status is status:
                cents[payment.order_id] += getattr(payment, field)
        return cents

    def figures(self, purchases, outcomes):
        mails = self.shop.sql("sandbox", "SELECT message_id FROM sandbox_mail")
        return {
            "Orders": dict(Counter(outcomes)),
            "At the bank": dict(Counter(p.at_the_bank for p in purchases if p.at_the_bank)),
            "Afterwards": dict(self.followed_up),
            "Faults": dict(self.struck),
            "Mends after a restore": {str(mend): times for mend, times in self.mends.items()},
            "Provider faults": dict(self.shop.tally("weather")),
            "Requests repeated after a 503": len(self.posts_repeated),
            "Captured": dollars(self.money(Status.CAPTURED).total()),
            "Refunded": dollars(self.money(Status.CAPTURED, "refunded_cents").total()),
            "Units sold": sum(self.shop.stock(sku)[2] for sku in self.prices),
            "Mails": f"{len(mails)}, with {len(set(mails))} different Message-IDs",
        }


def run(folder, postgres, redis, orders, seed, orders_per_fault, compact=False):
    with Shop(folder, broker_url=redis.url, **databases_on(postgres), **TIMES) as shop:
        shop.open(concurrency=3, compact=compact)
        return Chaos(shop, postgres, redis, seed).run(orders, orders_per_fault)


@click.command(help=__doc__)
@click.option("--orders", type=click.IntRange(1, 100_000), default=1000, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--orders-per-fault", type=click.IntRange(min=1), default=56, show_default=True)
@click.option("--compact", is_flag=True, help="Let every worker serve all three queues.")
def main(**options):
    try:
        servers = Postgres(), Redis()
    except NotInstalled as why:
        raise click.UsageError(str(why)) from None
    folder = Path(tempfile.mkdtemp(prefix="sagashop-chaos-"))
    click.echo(f"The logs are in {folder}")
    with servers[0] as postgres, servers[1] as redis:
        figures, wrongs = run(folder, postgres, redis, **options)
    for name, figure in figures.items():
        click.echo(f"{name}: {figure}")
    click.echo("\n".join(wrongs) or "Every order ended as it should, and the books balance.")
    sys.exit(1 if wrongs else 0)


if __name__ == "__main__":
    main()
