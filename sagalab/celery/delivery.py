"""A message in a worker's hands, from its arrival until it is acknowledged or given up."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto


class Death(Enum):
    """Why a task's process is gone."""

    CRASH = auto()  # only the child died, so the main process is there to notice
    HARD_LIMIT = auto()
    TERMINATED = auto()  # by `revoke(terminate=True)`
    WHOLE_WORKER = auto()


@dataclass(slots=True)
class Delivery:
    task_id: str
    acknowledged: bool = False
    requeued: bool = False
    death: Death | None = None
    # Each is in seconds from the task's start, and is infinite if it cannot strike (again).
    soft_limit: float = math.inf
    hard_limit: float = math.inf
    visibility_timeout: float = math.inf
    redeliver: Callable[[], object] | None = None  # runs a second copy on another worker

    @property
    def next_limit(self) -> float:
        return min(self.soft_limit, self.hard_limit)
