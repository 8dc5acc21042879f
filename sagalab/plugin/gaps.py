"""What a search did not check. Each such gap fails the test, unless `accept` names it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from celery import signals, states

from sagalab.faults import is_injected
from sagalab.runtime import errors, frames
from sagalab.runtime.execution import alive
from sagalab.runtime.watch import LabError, current_actor, exposed

ORDERS = ("next-request", "overtake", "stall", "delay")  # faults that make nothing fail or repeat


class Incomplete(LabError):
    """No schedule is broken, but the search has a gap."""


class Gap(NamedTuple):
    name: str  # "budget", "unseen:file" or "raises:charge"
    why: str

    def fits(self, pattern: str) -> bool:
        """`*` can stand for the part after the colon, but never for the kind of gap."""
        name, pattern = self.name.lower(), pattern.lower()
        same_kind = name.partition(":")[0] == pattern.partition(":")[0]
        return same_kind and (fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}:*"))


def message(gaps: Iterable[Gap], counts: str) -> str:
    by_name: dict[str, list[str]] = {}
    for gap in gaps:
        by_name.setdefault(gap.name, []).append(gap.why)
    parts = [
        "\n".join([*whys, f'To pass with this gap, give `explore` accept=["{name}"].'])
        for name, whys in by_name.items()
    ]
    return "\n\n".join(["The search is not complete, so it proves too little.", *parts, counts])


class Ending(NamedTuple):
    """Of a task, or of a function of `when` or `periodic`."""

    who: object
    name: str
    hit_as: str  # what a fault calls it
    error: BaseException | None
    rehearsed: bool


class Endings:
    """Finds the code that always raises. `then` says nothing of what it would have done."""

    def __init__(self, stack: ExitStack) -> None:
        self.this_run: list[Ending] = []
        self._finished: set[object] = set()
        self._raised: dict[object, Gap] = {}
        receiver: Callable[..., None] = self._after_a_task
        signals.task_postrun.connect(receiver, weak=False)
        stack.callback(signals.task_postrun.disconnect, receiver)

    def add(self, who: object, name: str, hit_as: str, error: BaseException | None) -> None:
        if alive() and (actor := current_actor.get()):
            self.this_run.append(Ending(who, name, hit_as, error, actor.rehearsing))

    def count(self, faults: list[tuple[str, set[str]]]) -> None:
        """Take in this run. Each of its faults comes with the names of the process that it hit.

        One that ends early because of a fault, or as a second copy, has not finished its work.
        """
        hit = {name for fault, names in faults if fault not in ORDERS for name in names}
        for who, name, hit_as, error, rehearsed in self.this_run:
            if error is None:
                if not (rehearsed or hit_as in hit):
                    self._finished.add(who)
            elif who not in self._raised and not (faults and _follows_from_a_fault(error)):
                place = frames.place(frames.of_error(error))
                cause = errors.summary(error) + (f" (at {place})" if place else "")
                why = f"{name} never ran to its end in any schedule. It raised {cause}."
                self._raised[who] = Gap(f"raises:{name}", why)

    def gaps(self) -> Iterator[Gap]:
        return (gap for who, gap in self._raised.items() if who not in self._finished)

    def _after_a_task(self, task: Any, state: str, retval: Any, **_: Any) -> None:
        if exposed():
            name = task.name.rpartition(".")[2]
            if state == states.RETRY and getattr(retval, "exc", None):
                self.add(task.name, name, name, retval.exc)
            elif state != states.RETRY:
                self.add(task.name, name, name, retval if state == states.FAILURE else None)


def _follows_from_a_fault(error: BaseException | None) -> bool:
    return error is not None and (is_injected(error) or _follows_from_a_fault(error.__context__))
