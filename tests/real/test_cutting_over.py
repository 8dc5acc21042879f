"""The solution of the elective "Cutting over", on PostgreSQL, while customers keep buying."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from itertools import cycle
from threading import Event

import pytest

from tests.real.shop import ROOT
from workshop.servers import wait_until

pytestmark = pytest.mark.slow

SKUS, STOCKED, CUSTOMERS = ("MUG", "TEE", "POSTER"), 100_000, 6


def test_no_sale_is_lost_or_refused_on_the_way_there_and_back(postgres, monkeypatch):
    for part in ("given", "solution"):
        monkeypatch.syspath_prepend(ROOT / "lessons/electives/cutting_over" / part)
    harness = import_module("lessons.electives.cutting_over.harness")
    names = harness.MONOLITH, harness.INVENTORY
    urls = (postgres.create_database(name).replace(":", "+psycopg:", 1) for name in names)
    closing, sales = Event(), []

    def keep_buying():
        for sku in cycle(SKUS):
            if closing.is_set():
                return
            harness.shop.sell(sku)
            sales.append(sku)

    def beat():
        while not closing.wait(0.2):
            harness.moving.copy_changes()

    def after_more_sales():
        enough = len(sales) + 100
        wait_until(lambda: len(sales) >= enough or any(each.done() for each in running), "sales")

    with harness.opened(*urls, **dict.fromkeys(SKUS, STOCKED)):
        with ThreadPoolExecutor(CUSTOMERS + 1) as threads:
            running = [threads.submit(each) for each in [beat, *[keep_buying] * CUSTOMERS]]
            try:
                for to in (harness.INVENTORY, harness.MONOLITH) * 3:
                    after_more_sales()
                    harness.runbook.move(to)
                    assert {harness.databases.read(to, sku).writer for sku in SKUS} == {to}
                after_more_sales()
            finally:
                closing.set()
        for each in running:
            each.result()  # raises what a refused or failed sale raised
        harness.moving.copy_changes()

        for sku in SKUS:
            assert harness.sold(sku) == sales.count(sku)
            harness.assert_no_sale_is_lost(sku, STOCKED)
        print(f"{len(sales)} sales, across six switches")
