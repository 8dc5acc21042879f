"""The rows of the conformance suite: one task's settings, a canvas round it, and one fault."""

import random
from dataclasses import dataclass

SHAPES = (
    "alone",
    "first in a chain",
    "second in a chain",
    "in a group",
    "early part of a chord",
    "last part of a chord",
    "body of a chord",
)
SENT_FIRST = ("alone", "first in a chain", "in a group")
RUNS = ("returns", "returns", "returns", "raises", "retries", "rejects", "requeues", "ignores")
ODD = ("expires", "is revoked", "is terminated", "waits for a result", "oversleeps")
PLACES = ("call", "call", "result", "publish", "finish")
LIMITS = ({"soft_time_limit": 4}, {"time_limit": 5}, {"soft_time_limit": 4, "time_limit": 7})
FAULTS = {  # how often each is drawn
    "": 4,
    "crash": 7,
    "kill-worker": 6,
    "duplicate": 2,
    "slow": 2,
    "slow-reply": 1,
    "redeliver": 2,
    "delay": 1,
}


@dataclass(frozen=True)
class Row:
    """The fault strikes the task called `subject`, the first time that it comes to `place`."""

    name: str
    settings: dict
    shape: str
    behaviour: str
    fault: str = ""
    place: str = ""

    def __str__(self):
        settings = ",".join(f"{name}={value}" for name, value in self.settings.items())
        fault = f"{self.fault}@{self.place}" if self.fault else "no fault"
        return f"{self.name} {self.shape}, {self.behaviour}, {fault}, {settings}"


def generate(seed, count, broker="redis"):
    """On RabbitMQ, only the rows in which the broker has a say."""
    dice, rows = random.Random(seed), {}
    while len(rows) < count:
        row = _draw(dice, f"r{len(rows)}")
        if broker == "redis" or _depends_on_the_broker(row):
            rows.setdefault(str(row).partition(" ")[2], row)
    return list(rows.values())


def on_one_child():
    """What one task leaves in its child is there for the next, unless that child dies."""
    late, row = (
        {"acks_late": True, "ignore_result": True},
        ("first in a chain", "leaves a session open"),
    )
    return [
        Row("r0", late, *row),
        Row("r1", late, *row, "crash", "finish"),
        Row("r2", late | {"reject_on_worker_lost": True}, *row, "crash", "finish"),
    ]


def _draw(dice, name):
    settings = {
        "acks_late": dice.random() < 0.7,
        "reject_on_worker_lost": dice.random() < 0.5,
        "acks_on_failure_or_timeout": dice.random() < 0.6,
        "ignore_result": dice.random() < 0.4,
    }
    if dice.random() < 0.15:
        settings["retry_on_worker_lost"] = True  # Celery 5.7 has it, and older ones ignore it
    [fault] = dice.choices(list(FAULTS), list(FAULTS.values()))
    shape, behaviour, place = dice.choice(SHAPES), dice.choice(RUNS), "deliver"
    if not fault:
        behaviour, place = dice.choice(ODD + ODD + RUNS[2:]), ""
    elif fault in ("crash", "kill-worker"):
        place = dice.choice(PLACES)
        if behaviour == "rejects" and place in ("result", "publish"):
            place = "call"  # there it is the main process that stores and publishes
    elif fault.startswith("slow"):
        place = "call"
    elif fault == "redeliver":
        behaviour, place = dice.choice([("has a countdown", "deliver"), ("sleeps", "sleep")])
    elif fault == "delay":
        shape, behaviour = dice.choice(SENT_FIRST), "expires in the queue"
    if fault.startswith("slow") or behaviour == "oversleeps":
        settings |= dice.choice(LIMITS)
    return Row(name, settings, shape, behaviour, fault, place)


def _depends_on_the_broker(row):
    # Celery 5.7 leases a chord's callback for some 20 s, and a real restart may take that long.
    races_a_lease = "part of a chord" in row.shape and row.place == "publish"
    by_the_broker = row.fault in ("kill-worker", "redeliver", "delay")
    return (by_the_broker or row.behaviour in ("requeues", "expires")) and not races_a_lease
