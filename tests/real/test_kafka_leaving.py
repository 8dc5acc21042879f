"""A consumer that the group dropped in the middle of a rebalance can still be closed."""

import subprocess
import time

import pytest

from tests.real.conftest import installed
from workshop.course.stages import environment, python
from workshop.kafka.servers import Kafka
from workshop.servers import PATIENCE_S, wait_until

GROUPS = 30  # about one in eight hangs in a plain `close`
SILENCE_MS = 3000


def leave_after_being_dropped(servers):
    from confluent_kafka import Consumer

    from app.messaging.kafka import leave
    from workshop.kafka import topics

    def join(group):
        pace = {"max.poll.interval.ms": SILENCE_MS, "session.timeout.ms": SILENCE_MS}
        member = Consumer(
            {"bootstrap.servers": servers, "group.id": group, "heartbeat.interval.ms": 100, **pace}
        )
        member.subscribe(["events"])
        return member

    def all_have_partitions():
        for member in members:
            member.poll(0)
        return all(member.assignment() for member in members)

    topics.create(servers, "events", 6)
    members = [join(group) for group in range(GROUPS)]
    wait_until(all_have_partitions, "each group's first member")
    newcomers = [join(group) for group in range(GROUPS)]
    time.sleep(1.5 * SILENCE_MS / 1000)
    for member in members + newcomers:
        leave(member)


@pytest.mark.slow
def test_a_member_that_was_dropped_during_a_rebalance_leaves():
    """In a process of its own, since the hang holds the interpreter's lock."""
    with installed(Kafka, group_min_session_timeout_ms=SILENCE_MS) as kafka:
        call = f"import {__name__} as this; this.leave_after_being_dropped({kafka.address!r})"

        done = subprocess.run(
            python("-c", call), env=environment(None), capture_output=True, timeout=PATIENCE_S
        )

    assert done.returncode == 0, done.stderr.decode()
    assert b"MAXPOLL" in done.stderr, "no member was dropped"
