"""One copy of a task while it runs. All that it does passes through here, and so do the faults."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sagalab.runtime.execution import Died
from sagalab.runtime.strands import Strands
from sagalab.runtime.watch import current_watch, exposed
from sagalab.story.history import Entry, History
from sagalab.survey.watching import rows, source
from sagalab.survey.watching.acts import Act, Role
from sagalab.survey.watching.rows import Connect, Row, Rows

Kind = Literal["read", "write", "commit", "call", "send"]


class Step(NamedTuple):
    kind: Kind
    doing: str  # for the story, after "before"
    place: str
    follows_a_read: bool


@dataclass
class Scene:
    """What the copies of one trial share. In the suite's own run there is none."""

    stack: ExitStack
    rows: Rows = field(default_factory=Rows)
    files: dict[Path, Row | None] = field(default_factory=dict)  # as they were before
    acts: list[Act] = field(default_factory=list)
    history: History = field(default_factory=History)
    strands: Strands = field(default_factory=Strands)
    doubts: dict[str, None] = field(default_factory=dict)  # why equal end states prove nothing
    stateful: set[object] = field(default_factory=set)  # the fakes that have changed themselves
    checked: set[int] = field(default_factory=set)  # connections to a database of the tests
    forgotten: set[str] = field(default_factory=set)  # keys that were given to a DummyCache
    tells_reads: bool = False

    def tell(self, actor: str, text: str, kind: str = "event", peer: str = "") -> None:
        self.history.entries.append(Entry(0, actor, text, kind, "", "", {}, (), peer))


@dataclass(eq=False)
class Copy:
    task: Any
    id: str | None
    name: str  # in the story
    scene: Scene | None = None
    fault: Callable[["Copy", Step], None] | None = None  # it is asked before each step
    host: "Copy | None" = None  # whose process it runs in; None is the test's
    steps: list[Step] = field(default_factory=list)  # all but the reads
    effects: list[Step] = field(default_factory=list)  # the steps that a crash would not undo
    reach: set[Hashable] = field(default_factory=set)
    ended: BaseException | None = None  # it has been killed
    failed: str = ""
    retried: bool = False
    borrowed: str = ""
    traced: bool = False
    blind: str = ""  # why a difference may be the fault of the test's settings
    hasty: str = ""  # its open transaction has sent what in production waits for the commit
    in_double: bool = False  # it is inside a mock or a fake
    idle: list[int] = field(default_factory=list)  # the steps that are writes to no row
    writing: str = ""  # on SQLite, its present statement: "INSERT orders"
    waited_at: str = ""  # the same, when it had to wait
    _has_read: bool = False

    @property
    def covers(self) -> frozenset[Hashable]:
        """A test that runs the real function in place of a double can answer for this one."""
        doubles = (each for each in self.reach if self.blind and str(each).startswith("calls to"))
        return frozenset(self.reach.difference(doubles))

    def before(self, kind: Kind, doing: str) -> Step:
        if self.ended:
            raise Died
        step = Step(kind, doing, "" if kind == "read" else source.here(), self._has_read)
        self._has_read, self.writing = kind == "read", ""
        if kind in ("write", "send"):  # so a mail backend that does this is seen to be a relay
            current_watch[-1].points += 1
        if kind != "read":
            if self.fault:
                self.fault(self, step)
            self.steps.append(step)
        return step

    def writes(self, database: str, sql: str, raw: Any, later: Connect) -> None:
        """It is about to run this statement on the driver's connection `raw`."""
        step = self.before("write", f"writing to {rows.table_of(sql)}")
        if "sqlite" in type(raw).__module__:
            self.writing = rows.label(sql)
        if self.scene:
            if not (self.borrowed or id(raw) in self.scene.checked):
                rows.must_be_a_tests(raw)
                self.scene.checked.add(id(raw))
            self.scene.rows.before_write(database, sql, raw, later, step.place)

    def wrote(self, sql: str, cursor: Any) -> None:
        """A write that finds no row is only a read, and locks nothing."""
        if rows.changed_rows(cursor):
            self.reach.add(rows.label(sql))
        else:
            self.idle.append(len(self.steps) - 1)
            self._has_read = True

    def did(self, text: str, peer: str = "") -> None:
        """The last step has had an effect that lasts."""
        self.effects += self.steps[-1:]
        if self.effects and self.effects[-1].kind == "commit":
            self.hasty = ""
        self.tell(text, peer=peer)

    def acted(self, act: Act, text: str, peer: str) -> None:
        if self.scene:
            self.scene.acts.append(act._replace(place=self.steps[-1].place))
        if act.role is Role.READS:
            self.steps.pop()
        else:
            self.reach.add(act.subject)
            self.did(text, peer)

    def include(self, other: "Copy") -> None:
        """What a task that this one has sent or called does is part of what this one does."""
        self.reach |= {each for each in other.reach if isinstance(each, str)}
        self.borrowed, self.blind = self.borrowed or other.borrowed, self.blind or other.blind

    def tell(self, text: str, kind: str = "event", peer: str = "") -> None:
        if self.scene:
            self.scene.tell(self.name, text, kind, peer)

    def doubt(self, why: str) -> None:
        if self.scene:
            self.scene.doubts[why] = None

    def die(self) -> None:
        self.ended = Died()
        raise Died


rolled_back: dict[str, Callable[[], bool]] = {}  # by ORM: does a test hold a transaction open?
_current: ContextVar[Copy | None] = ContextVar("copy", default=None)


def current_copy() -> Copy | None:
    """None in the test's own code, inside a stand-in for a service, and in the lab's code."""
    return _current.get() if exposed() else None


def current_process() -> Copy | None:
    """Who owns a transaction that begins now. A task called as a function shares its caller's."""
    copy = _current.get()
    return copy and copy.host


@contextmanager
def as_current(copy: Copy) -> Iterator[None]:
    token = _current.set(copy)
    try:
        yield
    finally:
        _current.reset(token)
