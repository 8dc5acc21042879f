"""The name that replays one trial, such as `billing.charge/interrupt.2/5f3a9c1e.1`.

Its last part is a digest of the test's name, and which of the task's deliveries in that test it is.
"""

import re
import shlex
from hashlib import sha256
from typing import NamedTuple

NAME = re.compile(r"(.+)/(repeat|interrupt|overlap|early)\.(\d+)/([0-9a-f]{8})\.(\d+)(f?)")


class Replay(NamedTuple):
    task: str
    question: str
    point: int
    digest: str
    number: int
    forced: bool  # the lab fires the test's `on_commit` hooks

    @classmethod
    def read(cls, name: str | None) -> "Replay | None":
        found = NAME.fullmatch((name or "").strip().strip("'\"").removeprefix("--sagalab-replay="))
        if not found:
            return None
        task, question, point, test, number, forced = found.groups()
        return cls(task, question, int(point), test, int(number), bool(forced))

    def command(self, file: str) -> str:
        test = f"{self.digest}.{self.number}{'f' * self.forced}"
        name = f"{self.task}/{self.question}.{self.point}/{test}"
        return shlex.join(["pytest", file, f"--sagalab-replay={name}"])


def digest(test: str) -> str:
    return sha256(test.encode()).hexdigest()[:8]
