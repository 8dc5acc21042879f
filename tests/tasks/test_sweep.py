"""When the sweep holds back."""

from functools import partial

import pytest

from app.stand_ins.mailbox import Mailbox
from steps.orders.models import orders
from steps.outcomes import PermanentError
from tasks import dead_letters, sweep


def resends(shop):
    return sum(saga["resends"] for saga in shop.rows("orders", "sagas"))


def test_behind_a_long_queue_the_sweep_slows_to_a_trickle(shop, monkeypatch):
    monkeypatch.setattr(sweep, "BATCH", 8)
    monkeypatch.setattr(sweep, "TRICKLE", 1)
    with shop.workers("inventory").down():
        waiting = [shop.buy("MUG") for _ in range(10)]
        shop.wait(85)

        assert 1 <= resends(shop) <= 3
    shop.settle()

    assert {order.status for order in waiting} == {"confirmed"}


@pytest.fixture
def tries(monkeypatch):
    """The mails that a server has refused for good."""
    tries = []

    def refuse(_mailbox, mail):
        tries.append(mail)
        raise PermanentError("the mail server refused the recipient with 550")

    monkeypatch.setattr(Mailbox, "send", refuse)
    return tries


def test_an_address_that_is_refused_for_good_is_parked_and_not_mailed_again(shop, tries):
    order = shop.buy("MUG")
    shop.settle()

    assert order.status == "confirmed"
    assert [letter.task for letter in shop.dead_letters()] == ["orders.send_confirmation"]
    assert (len(tries), resends(shop)) == (1, 0)


def test_a_replayed_mail_is_sent_again_if_its_message_is_lost(shop, tries, monkeypatch):
    order = shop.buy("MUG")
    shop.settle()
    monkeypatch.undo()

    shop.do(partial(dead_letters.replay, order.id, dead_letters.MAIL))
    shop.broker.wipe()
    shop.settle()

    assert len(shop.mails(order)) == 1


def test_the_books_balance_once_a_refused_address_is_dismissed(shop, tries):
    order = shop.buy("MUG")
    shop.settle()

    def dismiss():
        with orders.begin() as session:
            dead_letters.close(session, order.id, dead_letters.MAIL)

    shop.do(dismiss)
    shop.wait(3600)

    assert shop.dead_letters() == []
    shop.assert_books_balance()
