"""The Celery app of the real worker: every row's tasks, and the code that makes its fault happen.

Nothing here changes how Celery answers a fault. Only waiting is cut short: where an hour's
visibility timeout has to pass, the message's entry in Redis is made an hour older.
"""

import gc
import json
import os
import signal
import sys
import time
from pathlib import Path

from celery import Celery, current_task, signals
from celery.backends.redis import RedisBackend
from kombu import Producer

from tests.sagalab.conformance.rows import Row
from tests.sagalab.conformance.small_app import FOR_EVER_S, SmallApp

SETTINGS = {
    "broker_transport_options": {"unacked_restore_interval": 0.5, "unacked_restore_throttle": 1},
    "broker_connection_retry_on_startup": True,
    "worker_lost_wait": 0.5,
    "worker_proc_alive_timeout": 120,
    "worker_prefetch_multiplier": 20,
}


class Service:
    def __init__(self, rig, row):
        self.rig, self.row = rig, row

    def call(self, act):
        self.rig.reach(self.row, "call")
        act()
        if self.rig.is_due(self.row, "slow-reply", "call"):
            time.sleep(FOR_EVER_S)
        if self.rig.is_due(self.row, "redeliver", "sleep"):
            self.rig.let_the_visibility_timeout_pass(f"{self.row.name}-subject")


class Rig:
    """The worker and the test each make one, from the same folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        plan = json.loads((self.folder / "plan.json").read_text())
        self.celery = Celery(
            broker=plan["broker"], backend=plan["backend"], set_as_current=False, fixups=[]
        )
        self.celery.conf.update(SETTINGS)
        self.rows = {f"{each['name']}.subject": Row(**each) for each in plan["rows"]}
        self.apps = [
            SmallApp(self.celery, self.folder, row, Service(self, row))
            for row in self.rows.values()
        ]

    def is_due(self, row, fault, place):
        """True only once, among all processes."""
        if not row or (row.fault, row.place) != (fault, place):
            return False
        try:
            (self.folder / f"{row.name}.{fault}").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def reach(self, row, place):
        if self.is_due(row, "crash", place):
            os.kill(os.getpid(), signal.SIGKILL)
        # The test kills the whole worker once every row that needs this is waiting here.
        if self.is_due(row, "kill-worker", place) or self.is_due(row, "slow", place):
            time.sleep(FOR_EVER_S)

    def reach_in_a_child(self, place):
        self.reach(self.rows.get(current_task.name) if current_task else None, place)

    def let_the_visibility_timeout_pass(self, task_id=None):
        redis = self.celery.backend.client
        for tag, entry in redis.hgetall("unacked").items():
            if task_id in (None, json.loads(entry)[0]["headers"]["id"]):
                redis.zadd("unacked_index", {tag: time.time() - 3601}, xx=True)
        if task_id and self.celery.conf.broker_url.startswith("redis"):
            # Any other worker would do this. On its own, Kombu 5.4 looks only every 100 seconds.
            with self.celery.connection_for_read() as connection:
                connection.default_channel.qos.restore_visible(interval=1)

    def publish(self, original, producer, body, **options):
        row = self.rows.get((options.get("headers") or {}).get("task"))
        if self.is_due(row, "duplicate", "deliver"):
            original(producer, body, **options)
        return original(producer, body, **options)


def _in_the_worker(rig):
    publish, store_result = Producer.publish, RedisBackend.store_result

    def store(*args, **options):
        rig.reach_in_a_child("result")
        return store_result(*args, **options)

    def received(request, **_):
        if rig.is_due(rig.rows.get(request.name), "redeliver", "deliver"):
            rig.let_the_visibility_timeout_pass(request.id)

    Producer.publish = lambda *args, **options: rig.publish(publish, *args, **options)
    RedisBackend.store_result = store
    signals.task_received.connect(received, weak=False)
    signals.before_task_publish.connect(lambda **_: rig.reach_in_a_child("publish"), weak=False)
    signals.task_postrun.connect(lambda **_: rig.reach_in_a_child("finish"), weak=False)
    gc.freeze()  # or each of the many children would copy all memory in its first collection
    return rig.celery


if __name__ == "__main__":
    _in_the_worker(Rig(sys.argv[1])).worker_main(["worker", *sys.argv[2:]])
