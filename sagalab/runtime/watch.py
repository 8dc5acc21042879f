"""What the plugin's parts share during one `explore`: the running process, and what they met."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NoReturn

from sagalab.runtime.errors import where
from sagalab.runtime.execution import Died, alive, ask, in_process


class LabError(Exception):
    """The search would mean nothing, so there is no verdict. The message says what to change."""


@dataclass(eq=False)
class Actor:
    """One request, or one of a worker's processes."""

    cleanup: ExitStack = field(default_factory=ExitStack)
    running: bool = True  # a worker's child is not, between two tasks
    end: Callable[[], None] = lambda: None  # ends such a child
    rehearsing: bool = False  # it is stopped before it changes anything


@dataclass
class Watch:
    unseen: dict[str, str] = field(default_factory=dict)  # what the lab cannot follow, and where
    names: dict[str, str] = field(default_factory=dict)  # of each of those, for `accept`
    notes: dict[str, str] = field(default_factory=dict)  # limits that leave the search complete
    error: LabError | None = None
    void: bool = False  # this run could not happen in production, so its verdict does not count
    effects: list[str] = field(default_factory=list)  # this run's commits, messages and calls
    fakes: dict[int, tuple[object, list[object]]] = field(default_factory=dict)  # at the first call
    tells_reads: bool = False  # only the story of a race needs them
    commits: int = 0  # that changed a row
    contacts: int = 0  # this run's attempts to commit, publish or call
    points: int = 0  # fault points that have been passed
    calls: list[tuple[Any, Any, Exception | None]] = field(default_factory=list)  # with answers
    stalled_until: float = 0  # the end of the latest wait that outlasts every deadline
    examined: bool = False  # the run with no fault is over
    relays: set[type] = field(default_factory=set)  # mail backends that only pass a mail on

    def cannot_see(self, what: str, name: str) -> None:
        """It fails the search, unless the test accepts `unseen:NAME`."""
        if what not in self.unseen:
            self.unseen[what], self.names[what] = where(), name

    def meets_unseen(self, what: str, name: str) -> None:
        """The app is about to touch it. A dead process must not, and neither must a rehearsal."""
        if exposed():
            if not alive():
                raise Died
            self.cannot_see(what, name)
            ask("touch")

    def note(self, what: str) -> None:
        if what not in self.notes:
            self.notes[what] = where()

    def stop(self, why: str) -> NoReturn:
        """The app may catch the exception, so the search also looks at `error` after each run."""
        place = where()
        self.error = self.error or LabError(f"{why} (at {place})" if place else why)
        raise self.error


current_actor: ContextVar[Actor | None] = ContextVar("actor", default=None)
_shielded: ContextVar[bool] = ContextVar("shielded", default=False)
current_watch: list[Watch] = []  # empty outside `explore`


def exposed() -> bool:
    """Whether the app's own code is running in a process, where faults can hit it."""
    actor = current_actor.get()
    return (actor.running if actor else in_process()) and not _shielded.get()


@contextmanager
def shielded(on: bool = True) -> Iterator[None]:
    """Inside a fake or the lab's own code, no fault happens."""
    token = _shielded.set(on)
    try:
        yield
    finally:
        _shielded.reset(token)


def replace(stack: ExitStack, owner: Any, name: str, value: Any) -> None:
    """Set an attribute until the stack closes. It is far quicker than `mock.patch`."""
    if name in vars(owner):
        stack.callback(setattr, owner, name, vars(owner)[name])
    else:
        stack.callback(delattr, owner, name)
    setattr(owner, name, value)


def installed(library: str) -> bool:
    """The app may import it only when a task first runs, so `sys.modules` cannot tell."""
    return find_spec(library) is not None


def wrap(stack: ExitStack, owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Until the stack closes, calls go to `around`, with the original as the first argument."""
    original = getattr(owner, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    replace(stack, owner, name, wrapper)
