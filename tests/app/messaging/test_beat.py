from datetime import timedelta
from types import SimpleNamespace

import pytest
import time_machine
from celery.apps.beat import Beat

from app.messaging.beat import BeatThread, StatelessScheduler
from steps.clock import now
from workshop.servers import wait_until


def scheduler_of(store):
    """The one that `celery beat` would use."""
    beat = Beat(app=store.celery)
    return beat.Service(store.celery, scheduler_cls=beat.scheduler_cls).scheduler


def jobs_sent_in(seconds, scheduler, store, clock):
    """Beat's own loop: a tick, and then the sleep that it asks for."""
    store.lose_messages()
    while seconds > 0:
        pause = max(scheduler.tick(), 0.01)
        clock.shift(timedelta(seconds=pause))
        seconds -= pause
        assert pause < 5, f"beat would sleep for {pause:.0f} s"
    return {message.headers["task"] for message in store.lose_messages()}


@pytest.fixture
def clock():
    with time_machine.travel(now(), tick=False) as clock:
        yield clock


def test_beat_neither_reads_nor_writes_a_file(store, clock, tmp_path):
    for ending in ("", ".dat", ".dir", ".db"):
        (tmp_path / f"celerybeat-schedule{ending}").touch()

    scheduler = scheduler_of(store)
    sent = jobs_sent_in(12, scheduler, store, clock)
    scheduler.close()

    assert sent >= {"orders.relay_outbox", "orders.sweep"}
    assert {file.stat().st_size for file in tmp_path.glob("celerybeat*")} == {0}


@pytest.mark.parametrize("restart", [False, True])
def test_beat_goes_on_when_the_clock_is_put_back(store, clock, restart):
    scheduler = scheduler_of(store)
    jobs_sent_in(12, scheduler, store, clock)

    clock.shift(timedelta(hours=-1))
    if restart:
        scheduler.close()
        scheduler = scheduler_of(store)

    assert jobs_sent_in(12, scheduler, store, clock) >= {"orders.relay_outbox", "orders.sweep"}


def test_the_beat_thread_needs_no_file_and_outlives_an_error(store, tmp_path, monkeypatch, caplog):
    store.celery.conf.beat_schedule_filename = str(tmp_path / "no such folder" / "schedule")
    tick, errors = StatelessScheduler.tick, [RuntimeError("a bad tick")]

    def fail_once(scheduler):
        if errors:
            raise errors.pop()
        return tick(scheduler)

    monkeypatch.setattr(StatelessScheduler, "tick", fail_once)
    worker = SimpleNamespace(app=store.celery)
    thread = BeatThread(worker, beat_thread=True)

    thread.start(worker)
    try:
        wait_until(store.lose_messages, "a job", timeout_s=20)
    finally:
        thread.stop(worker)

    assert "a bad tick" in caplog.text
