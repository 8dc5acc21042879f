"""Keeping the web server, the worker and beat running, each as a process of its own.

They are only ever killed, never asked to stop: surviving that is what the shop is for.
"""

import os
import subprocess
import sys
from dataclasses import dataclass, field

from workshop import flags
from workshop.course import stages
from workshop.course.stages import Stage
from workshop.flags import Flags
from workshop.stack.broker import Broker
from workshop.stack.terminal import say

ROLES = ("web", "worker", "beat")
FORWARDER = "forwarder"  # runs too, if Debezium sends the outbox to Kafka
READER = "reader"  # serves the lessons in the web server's place, while the shop cannot start


class CouldNotStart(Exception):
    """A process ended before it was ready. It has said why."""


@dataclass
class Supervisor:
    port: int
    environment: dict[str, str]
    flags: Flags
    broker: Broker | None  # None: the user has set a real one
    children: dict[str, subprocess.Popen[bytes]] = field(default_factory=dict)

    @property
    def ready(self) -> bool:
        """Beat starts last, and nobody has to wait for it: its jobs only catch up."""
        return all(flags.ready(role) in self.flags for role in ("web", "worker"))

    def tend(self) -> None:
        """Acts on the switches, and starts whatever should be running and is not."""
        asked = flags.ASKED in self.flags
        on_kafka = "SAGASHOP_KAFKA_SERVERS" in self.environment
        for role in (*ROLES, FORWARDER) if on_kafka else ROLES:
            if role == "worker" and flags.WORKER_DEAD in self.flags:
                self._kill(role)
            else:
                self._keep_alive(role)
        if self.broker:
            self.broker.set_down(flags.BROKER_DOWN in self.flags)
            if self.flags.lower(flags.BROKER_WIPE):
                self.broker.wipe()
        if asked:
            self.flags.lower(flags.ASKED)

    def kill_all(self) -> None:
        for role in (*ROLES, FORWARDER, READER):
            self._kill(role)

    def serve_only_lessons(self, stage: Stage) -> None:
        """`stage` is one that starts, which the learner's own did not."""
        self.kill_all()
        stage_variable = {stages.VARIABLE: stages.environment(stage)[stages.VARIABLE]}
        self.children[READER] = self._spawn(READER, self.environment | stage_variable)

    def _keep_alive(self, role: str) -> None:
        if child := self.children.get(role):
            if child.poll() is None:
                return
            if not self.flags.lower(flags.ready(role)):
                raise CouldNotStart
            self._kill(role)
            say(f"The {role} process died, and is being started again.")
        self.children[role] = self._spawn(role, self.environment)

    def _spawn(self, role: str, environment: dict[str, str]) -> subprocess.Popen[bytes]:
        """In a process group of its own, so that Ctrl-C reaches only the supervisor."""
        group = 0
        if sys.platform == "win32":
            group = subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(
            stages.python("-m", "workshop.stack.child", role, str(self.port), str(os.getpid())),
            env=environment,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=group,
        )

    def _kill(self, role: str) -> None:
        if child := self.children.pop(role, None):
            child.kill()
            child.wait()
            if self.broker:
                self.broker.end_waits()
        self.flags.lower(flags.ready(role))
