"""SQLite databases as values: a statement turns one version into a result and the next.

So going back costs nothing, a process that dies before its commit has changed nothing, and
no statement needs to be run twice on the same version.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from sagalab.databases.base import Database
from sagalab.databases.memory.locks import Claim
from sagalab.databases.memory.scratch import Scratch
from sagalab.databases.memory.statements import Result, Statement
from sagalab.databases.memory.touches import Watched
from sagalab.databases.memory.versions import Row as Row
from sagalab.databases.memory.versions import Version as Version
from sagalab.databases.memory.versions import merge
from sagalab.faults import WRITE, Effect, Point

S = TypeVar("S", bound=Scratch)

Question = tuple[Version, Statement, float]  # a statement, on a version, at a time


class Change(NamedTuple):
    """One thing that a commit did, as the story tells it."""

    text: str
    effect: Effect | None = None
    subject: str = ""
    peer: str = ""  # whose doing it is, if the database belongs to the outside world


Describe = Callable[[Version, Version], list[Change]]


class Store(Database):
    def __init__(self, name: str, describe: Describe, outside: bool) -> None:
        super().__init__(name)
        self.describe = describe
        self.outside = outside  # a remote service's own, so no fault happens inside it
        self._scratches: dict[type[Scratch], Any] = {}
        self._functions: dict[tuple[str, int], Callable[..., Any]] = {}
        self._points: dict[tuple[str, bool, bool], Point] = {}
        self.forget()

    def forget(self) -> None:
        self._results: dict[Question, tuple[Result, Version]] = {}
        self._claims: dict[Question, Claim] = {}
        self._merges: dict[tuple[Version, Version, Version], Version] = {}
        self._commits: dict[tuple[Version, Version], tuple[Point, list[Change]]] = {}
        self._versions: dict[tuple[object, ...], Version] = {}

    def add_function(self, name: str, count: int, function: Callable[..., Any]) -> None:
        if (name, count) not in self._functions:
            self._functions[name, count] = function
            self._scratches.clear()

    def run(self, question: Question) -> tuple[Result, Version]:
        if not (known := self._results.get(question)):
            answer, after = self._scratch(Scratch, question[0]).run(*question)
            known = answer, after if after is question[0] else self.shared(after)
            self._results[question] = known
        return known

    def claim(self, question: Question) -> Claim:
        """The statement's locks. They are worked out only when two transactions meet."""
        if question not in self._claims:
            self._claims[question] = self._scratch(Watched, question[0]).claim(*question)
        return self._claims[question]

    def merge(self, base: Version, mine: Version, theirs: Version) -> Version:
        if mine is base or theirs is base:
            return theirs if mine is base else mine
        if (base, mine, theirs) not in self._merges:
            self._merges[base, mine, theirs] = self.shared(merge(base, mine, theirs))
        return self._merges[base, mine, theirs]

    def shared(self, version: Version) -> Version:
        """The one object that stands for these contents."""
        return self._versions.setdefault((version.schema, *version.contents.values()), version)

    def breaks_a_deferred_key(self, version: Version) -> bool:
        if not version.schema.active:
            return False
        scratch = self._scratch(Scratch, version)
        scratch.load(version)
        return scratch.has_orphans(version.contents)

    def point_before(self, statement: Statement, guarded: bool, first_write: bool) -> Point:
        key = doing, _, _ = statement.shape.doing, guarded, first_write
        if key not in self._points:
            effects = frozenset([WRITE] if first_write else [])
            self._points[key] = Point("statement", self.resource, doing, effects, (), guarded)
        return self._points[key]

    def commit(self, old: Version, new: Version) -> tuple[Point, list[Change]]:
        if (old, new) not in self._commits:
            changes = self.describe(old, new)
            effects = self.committing.effects | {each.effect for each in changes if each.effect}
            self._commits[old, new] = self.committing._replace(effects=effects), changes
        return self._commits[old, new]

    def _scratch(self, kind: type[S], version: Version) -> S:
        scratch: S | None = self._scratches.get(kind)
        if scratch is None or scratch.version.schema is not version.schema:
            scratch = self._scratches[kind] = kind(version.schema, self._functions)
        return scratch
