"""What waits in the lab's queue."""

import math
from typing import NamedTuple

from sagalab.celery.broker import Message
from sagalab.runtime.execution import Work


class Envelope(NamedTuple):
    """A message, a remote call that is still on its way, or a remote service's callback."""

    due: float
    content: Message | Work
    sender: str
    depth: int = 0
    redelivered: bool = False
    spared: bool = False  # a test's rule has had its turn with this message
    expires: float = math.inf
    callback: bool = False
