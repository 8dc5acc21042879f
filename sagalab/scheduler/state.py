"""Everything that outlives a process: the databases, the queue, the clock and the outages."""

import math
from collections.abc import Callable
from typing import Any

from sagalab.celery.broker import Message
from sagalab.celery.envelopes import Envelope
from sagalab.celery.private import forget_finished_tasks
from sagalab.databases.memory.stores import Store, Version
from sagalab.databases.memory.transactions import Transaction
from sagalab.faults import Effect, Fault, Point, Rule, Stall
from sagalab.runtime import execution
from sagalab.runtime.children import Child
from sagalab.runtime.errors import Raised
from sagalab.runtime.execution import Tree, Work
from sagalab.runtime.strands import Strands
from sagalab.scheduler.app import AppUnderTest
from sagalab.story.history import Entry, History, duration

Chooser = Callable[[Point, Any], Fault | Stall | None]  # is also given the process at the point


class SharedState:
    def __init__(self, app: AppUnderTest) -> None:
        self.app = app
        self.memory: dict[str, Tree] | None = None  # the explorer's, from one run to the next
        self.grain_s = 0.001  # countdowns are rounded up to this
        self.stores: dict[Store, Version] = {}
        self.strands = Strands()
        self.idle_children: list[Child] = []  # the worker's; the last one gets the next task

    def reset(self, chooser: Chooser | None = None, told: bool = True) -> None:
        self.strands.abandon()
        self.end_idle_children()
        forget_finished_tasks()
        self.now = self.calm_at = 0.0
        self.stores.update(self.app.stores)
        self.holders: dict[Transaction, Any] = {}  # those that have locks, each with its process
        self.locks: frozenset[Store] = frozenset()  # closed to writers by a test's `stall`
        self.queue: list[Envelope] = []
        self.sent: list[Envelope] = []
        self.revoked: dict[str, bool] = {}  # task ids, each with whether to terminate it
        self.down: dict[str, float] = {}  # until when
        self.facts: dict[str, str] = {}  # about the outside world, set before anything happens
        self.rules: list[Rule] = []
        self.chooser = chooser
        self.attempts: list[tuple[frozenset[Effect], float]] = []
        self.alerts: list[str] = []
        self.errors: list[Raised] = []
        self.history, self.told = History(), told
        self.draws = 0
        self.changes = 0  # commits, publishes and remote calls
        execution.set_clock(0)
        for server in self.app.servers:
            server.restore()

    def publish(self, message: Message, sender: str, depth: int) -> None:
        due = self.now + math.ceil(message.countdown / self.grain_s) * self.grain_s
        depth = depth if due <= self.now else 0
        envelope = Envelope(due, message, sender, depth, expires=self.now + message.lifetime)
        self.queue.append(envelope)
        self.sent.append(envelope)
        self.changes += 1

    def land(self, call: Work, last: bool) -> None:
        self.queue.append(Envelope(self.much_later() if last else self.now, call, call.actor))

    def call_back(self, sender: str, request: Work, after_s: float = 0) -> None:
        """Queue a request from outside, such as a webhook. Faults hit it as they hit a message."""
        due = self.now + after_s
        expires = due + self.app.span_s
        self.queue.append(Envelope(due, request, sender, expires=expires, callback=True))

    def backlog(self, queue: str) -> int:
        waiting = (each.content for each in self.queue if each.due <= self.now)
        return sum(isinstance(each, Message) and each.queue == queue for each in waiting)

    def end_idle_children(self) -> None:
        while self.idle_children:
            self.idle_children.pop().end()

    def is_down(self, resource: str) -> bool:
        return self.down.get(resource, 0) > self.now

    def start_outage(self, resource: str) -> None:
        self.down[resource] = self.now + self.app.outage_s
        self.calm_at = max(self.calm_at, self.down[resource])
        self.tell("lab", f"the {resource} goes down for {duration(self.app.outage_s)}", "fault")

    def move_to(self, now: float) -> None:
        self.now = max(self.now, now)
        execution.set_clock(self.now)

    def pause(self, sleeper: Any, seconds: float) -> None:
        """A process sleeps, and so does everything else."""
        self.move_to(self.now + seconds)

    def much_later(self) -> float:
        """A time after every deadline."""
        self.calm_at = max(self.calm_at, self.now + self.app.span_s)
        return self.now + self.app.span_s

    def tell(
        self,
        actor: str,
        text: str,
        kind: str,
        peer: str = "",
        subject: str = "",
        resource: str = "",
    ) -> None:
        if self.told:
            state = dict(self.stores), tuple(self.queue)
            entry = Entry(self.now, actor, text, kind, peer, subject, *state, resource)
            self.history.entries.append(entry)
