"""The tests of `shop/sound.py`, and of each copy of it with a fault."""

import json
import re
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import fakeredis
import pytest
import responses

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


class Ledger:
    def __init__(self):
        self.entries = []

    def record(self, amount, reference=None):
        if not reference or (amount, reference) not in self.entries:
            self.entries.append((amount, reference))


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("module", "task"), CASES)
@responses.activate
def test_a_request(module, task, monkeypatch):
    shop = import_module(f"shop.{module}")
    monkeypatch.setattr(shop, "gateway", Mock())
    monkeypatch.setattr(shop, "ledger", Ledger())
    monkeypatch.setattr(shop, "redis", fakeredis.FakeRedis(server=fakeredis.FakeServer()))
    responses.post("https://pay.example/charges")
    for method in ("PUT", "POST"):
        responses.add(method, re.compile("https://files.example/"))

    shop.request(getattr(shop, task))

    assert shop.Order.objects.count() == 1
