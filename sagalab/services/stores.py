"""What is the same for Redis and for a cache: keys that expire, and locks that are polled.

Both keep time by `time.time`, so a key expires by the lab's clock.
"""

import math
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from sagalab.faults import Fault, Point, injected
from sagalab.runtime.execution import alive, ask, current, now
from sagalab.runtime.watch import Actor, Watch, current_actor, shielded
from sagalab.services.calls import Call

Contents = dict[Hashable, tuple[bytes, float | None]]  # each key's pickled value, and its expiry

REPEATS = 20  # of one command with one answer; after these, the process is taken to be waiting
PUNCTUAL_POLLS = 300  # after these, the pauses grow, so that a long wait is soon over
STRETCH, LONGEST_PAUSE_S = 0.05, 600


@dataclass
class Poll:
    """A process's last command, and how often it has had the same answer."""

    command: str
    answer: object
    at: float
    since: float
    repeats: int = 0


@dataclass(eq=False)
class Store:
    watch: Watch
    save: Callable[[], Contents]
    load: Callable[[Contents], None]
    writes: int = 0
    polls: dict[object, Poll] = field(default_factory=dict)  # by request or task
    rehearsed_by: Actor | None = None


class Stores:
    """All that has to be put back before the next run."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.put_backs: list[Callable[[], object]] = []
        self._met: dict[int, tuple[Store, Contents]] = {}

    def meet(
        self, owner: object, save: Callable[[], Contents], load: Callable[[Contents], None]
    ) -> Store:
        """Call it before each command, whether that is a process's or the test's."""
        if id(owner) not in self._met:
            self._met[id(owner)] = Store(self.watch, save, load), save()
        return self._met[id(owner)][0]

    def put_back(self) -> None:
        while self._met:
            store, contents = self._met.popitem()[1]
            store.load(contents)
        for put_back in self.put_backs:
            put_back()


class Command(Call):
    """One round trip to a store."""

    def run(self, store: Store, action: Callable[[], Any]) -> Any:
        with self._turn(store) as (is_a_point, answers):
            if is_a_point:
                answers.append(self.make(action))
            else:
                with shielded():
                    answers.append(action())
        return answers[0]

    async def run_async(self, store: Store, action: Callable[[], Any]) -> Any:
        with self._turn(store) as (is_a_point, answers):
            if is_a_point:
                answers.append(await self.make_async(action))
            else:
                with shielded():
                    answers.append(await action())
        return answers[0]

    @contextmanager
    def _turn(self, store: Store) -> Iterator[tuple[bool, list[Any]]]:
        """Neither a rehearsal's command nor one more poll is a new place for a fault."""
        actor = current_actor.get()
        assert actor
        command, last = self.name + self.arguments, store.polls.get(current())
        poll = last if last and last.command == command else None
        waits = bool(poll and self._is_waiting(poll))
        if actor.rehearsing:
            _rehearse(store, actor)
        if poll and waits:
            self._wait(store, poll)
        is_a_point = not (waits or actor.rehearsing)
        if not is_a_point and ask("is_down", self.service):
            raise injected(self.unreachable())
        answers: list[Any] = []
        yield is_a_point, answers
        if poll and poll.answer == answers[0]:
            poll.at, poll.repeats = now(), poll.repeats + 1
        else:
            store.polls[current()] = Poll(command, answers[0], now(), now())
            if waits:
                self._tell(None, answers[0], None)
        if not (self.reads or actor.rehearsing or (waits and not answers[0])):
            store.writes += 1
            ask("changed")
            ask("wake")

    def _is_waiting(self, poll: Poll) -> bool:
        """It was refused a lock, has slept, and asks again. Or it keeps asking the same."""
        refused = not self.reads and poll.answer in (None, 0)
        return (refused and now() > poll.at) or ((refused or self.reads) and poll.repeats > REPEATS)

    def _wait(self, store: Store, poll: Poll) -> None:
        """A stalled holder goes on now, unless its stall is the kind that outlasts every expiry."""
        if not poll.repeats:
            ask("note", f"keeps calling {self.name}{self.arguments}")
        if now() >= store.watch.stalled_until:
            writes = store.writes
            ask("wait", lambda: store.writes != writes)
        if poll.repeats > PUNCTUAL_POLLS and not self.reads:
            time.sleep(min((now() - poll.since) * STRETCH, LONGEST_PAUSE_S))

    def _point(self, refused: bool = False) -> Point:
        point = super()._point(refused)
        return point._replace(faults=(Fault.FAIL, Fault.OUTAGE)) if self.reads else point

    def _count(self) -> None:
        """Taking a lock twice is no sign that the work was done twice."""


def _rehearse(store: Store, actor: Actor) -> None:
    """A beat job that only takes a lock and frees it has no work. Whatever it did is undone.

    So is each read, because a read at a later time drops the keys that have expired by then.
    """
    if store.rehearsed_by is not actor:
        store.rehearsed_by, before = actor, store.save()

        def undo() -> None:
            changed = _unexpired(store.save()) != _unexpired(before)
            store.load(before)
            if changed and alive():
                ask("touch")

        actor.cleanup.callback(undo)


def _unexpired(contents: Contents) -> Contents:
    return {key: each for key, each in contents.items() if (each[1] or math.inf) > time.time()}
