"""Runs rows on one real prefork worker, all at once. The whole worker is killed only once."""

import gc
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import asdict
from functools import partialmethod
from pathlib import Path
from unittest.mock import patch

from kombu import Producer

from tests.sagalab.conformance.real_worker import Rig
from workshop.servers import wait_until

ROOT = Path(__file__).parents[3]
SPARE_CHILDREN = 6
PATIENCE_S = 600


def outcomes(rows, folder, broker_url, redis, one_child=False):
    """Each row's outcome, by its name. With `one_child`, the rows take turns."""
    plan = {"broker": broker_url, "backend": redis.url, "rows": [asdict(row) for row in rows]}
    (folder / "plan.json").write_text(json.dumps(plan))
    redis.wipe()
    rig = Rig(folder)
    children = 1 if one_child else SPARE_CHILDREN + sum(map(_keeps_a_child_busy, rows))
    with rig.celery:
        for app in rig.apps:
            if app.row.fault == "delay":
                _send(rig, app)
        with _worker(rig, children):
            for app in rig.apps:
                if app.row.fault != "delay":
                    _send(rig, app)
                    _wait_until_quiet(rig) if one_child else _wait_for_a_free_child(rig)
            _wait_until_quiet(rig, but_for=lambda: len(list(folder.glob("*.kill-worker"))))
        if list(folder.glob("*.kill-worker")):
            if broker_url == redis.url:
                _let_an_hour_pass(rig)
            with _worker(rig, SPARE_CHILDREN):
                _wait_until_quiet(rig)
        gc.collect()  # results unsubscribe when they are collected, which needs Redis
        return {app.row.name: app.outcome() for app in rig.apps}


def _keeps_a_child_busy(row):
    slow = row.fault in ("kill-worker", "slow", "slow-reply") or row.behaviour == "oversleeps"
    return 2 if row.behaviour == "sleeps" else slow


def _send(rig, app):
    original = Producer.publish
    publish = partialmethod(lambda *args, **options: rig.publish(original, *args, **options))
    with patch.object(Producer, "publish", publish):
        app.send()


def _let_an_hour_pass(rig):
    rig.let_the_visibility_timeout_pass()
    redis = rig.celery.backend.client
    for key in redis.scan_iter():
        if 0 <= redis.ttl(key) < 3600:
            redis.delete(key)


@contextmanager
def _worker(rig, children):
    """It ends as a lost machine does: `kill -9` for the main process and every child."""
    command = [sys.executable, "-m", "tests.sagalab.conformance.real_worker", rig.folder]
    options = [f"--concurrency={children}", "--loglevel=INFO"]
    alone = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    log = rig.folder / "worker.log"
    with log.open("w") as output:
        worker = subprocess.Popen(
            [*command, *options, *alone],
            cwd=ROOT,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        wait_until(
            lambda: worker.poll() is not None or " ready." in log.read_text(),
            "the worker",
            PATIENCE_S,
        )
        assert worker.poll() is None, log.read_text()
        yield
    finally:
        if worker.poll() is None:
            os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
        log.rename(log.with_name(f"worker-{worker.pid}.log"))


def _wait_for_a_free_child(rig):
    """On a busy machine, a backlog would upset the order that a row's countdowns give it."""
    inspect = rig.celery.control.inspect(timeout=PATIENCE_S, limit=1)
    wait_until(lambda: not any(inspect.reserved().values()), "a free child", PATIENCE_S)


def _wait_until_quiet(rig, but_for=lambda: 0):
    """Until, for two seconds, the worker has held only the tasks that wait to be killed."""
    inspect, looks = rig.celery.control.inspect(timeout=PATIENCE_S, limit=1), []

    def is_quiet():
        time.sleep(1)
        held = [inspect.scheduled(), inspect.reserved(), inspect.active()]
        busy = sum(len(tasks) for reply in held for tasks in reply.values()) != but_for()
        last_write = max(each.stat().st_mtime_ns for each in rig.folder.glob("*.db"))
        looks.append(None if busy else last_write)
        return not busy and looks[-3:] == [looks[-1]] * 3

    wait_until(is_quiet, "the worker to finish", PATIENCE_S)
