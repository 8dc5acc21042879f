"""The box office's own test. It knows nothing of the lab, and `--sagalab` needs nothing more."""

from lessons.electives.your_own_app import harness
from lessons.electives.your_own_app.harness import arrange, payments, views


def test_a_buyer_books_a_seat_and_is_charged(monkeypatch):
    monkeypatch.setitem(harness.celery.conf, "task_always_eager", True)
    arrange()

    assert views.book(None).status_code == 202, "the first buyer was refused"
    assert payments.provider.charges, "the buyer was not charged"
