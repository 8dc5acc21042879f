"""One beat serves both kinds of app, and rounds a time to a tick in one way."""

import random
from unittest.mock import Mock

import pytest
from celery import Celery
from celery.schedules import crontab

from sagalab import InMemoryApp, Simulation
from sagalab.celery.ticks import Interval


def test_a_ticks_own_time_rounds_to_that_tick_from_both_sides():
    dice = random.Random(1)
    for _ in range(2000):
        ticks, tick = Interval(10 ** dice.uniform(-2, 6)), dice.randrange(1, 100_000)
        at = ticks.time_of(tick)

        assert ticks.first_from(at) == ticks.last_by(at) == tick
        assert ticks.first_from(at * (1 + 1e-12)) == tick + 1
        assert ticks.last_by(at * (1 - 1e-12)) == tick - 1


@pytest.mark.parametrize("every", [0.1, 900, 1800, 3600.7, 86_400])
def test_a_job_with_work_runs_whatever_its_interval(sagalab, every):
    celery, fakes = Celery(set_as_current=False, fixups=[]), {}
    celery.conf.beat_schedule = {"sweep": {"task": "sweep", "schedule": every}}

    @celery.task(name="sweep", shared=False)
    def sweep():
        if not fakes["api"].finish.call_count:
            fakes["api"].finish()

    def given():
        fakes["api"] = sagalab.remote(Mock(), name="api")

    def then():
        assert fakes["api"].finish.call_count == 1

    assert sagalab.explore(celery, lambda: fakes["api"].start(), then, given, faults=0).complete


def test_an_app_in_memory_takes_a_crontab():
    celery = Celery(set_as_current=False, fixups=[])
    celery.conf.beat_schedule = {"close": {"task": "close", "schedule": crontab(15, 13)}}

    @celery.task(name="mail", shared=False)
    def mail():
        pass

    @celery.task(name="close", shared=False)
    def close():
        mail.delay()

    app = InMemoryApp(celery, span_s=60)
    app.prepare(lambda: None)

    with Simulation(app) as lab:  # it starts at noon
        lab.wait(2 * 86_400)

        assert [each.due for each in lab.scheduler.sent] == [4500, 4500 + 86_400]
