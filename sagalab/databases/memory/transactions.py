"""A transaction, as under PostgreSQL's READ COMMITTED.

Each statement sees the latest commit, plus the transaction's own writes. The transaction keeps
the locks of its statements until it ends.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sagalab.databases.memory.locks import Claim, Lock, Mode
from sagalab.databases.memory.statements import Result, Statement
from sagalab.databases.memory.stores import Question, Store
from sagalab.databases.memory.versions import Version


class Savepoint(NamedTuple):
    name: str
    base: Version
    version: Version
    statements: int


class Transaction:
    def __init__(self, store: Store, committed: Version) -> None:
        self.store = store
        self.base = committed  # the last commit that it saw
        self.version = committed  # the same, with its own writes
        self.locking: list[Question] = []  # the statements whose locks it holds
        self.exclusive = False  # it has the whole database to itself
        self.savepoints = [Savepoint("", committed, committed, 0)]
        self.spoiled = False  # a statement has failed
        self.guarded = True  # it holds a lock on all that it has seen
        self.wrote = False
        self.just_begun = True

    @property
    def has_locks(self) -> bool:
        return self.exclusive or bool(self.locking)

    def locks(self) -> set[Lock]:
        if self.exclusive:
            return Claim(self.version.schema).tables(self.version.contents).takes
        return set().union(*(self.store.claim(each).takes for each in self.locking))

    def catch_up(self, committed: Version) -> None:
        if committed is not self.base:
            self.version = self.store.merge(self.base, self.version, committed)
            self.base = committed

    def question(
        self, statement: Statement, now: float, others: Sequence["Transaction"], snapshot: Version
    ) -> Question:
        """The statement, with the version that it must run on while `others` are open.

        After a wait, it sees the new state of the rows that it locks. Its subqueries of other
        tables still see the `snapshot` from before the wait.
        """
        shape, version = statement.shape, self.version
        if snapshot is not version:
            tables = shape.only_in_subqueries & snapshot.contents.keys()
            old = {table: snapshot.contents[table] for table in tables}
            version = self.store.shared(Version(version.schema, version.contents | old))
        if shape.locks_its_rows and "SKIP LOCKED" in shape.locking:
            version = self._without_locked_rows(shape.table, others)
        elif shape.verb == "INSERT" and _only_takes_a_number(statement, version):
            # A sequence gives two open transactions different ids. SQLite does that only if it
            # can see the other's rows.
            for other in others:
                version = self.store.merge(other.base, other.version, version)
        return version, statement, now

    def run(self, question: Question) -> Result:
        seen, statement, _ = question
        result, after = self.store.run(question)
        if result.error:
            return result
        if statement.shape.takes_locks:
            self.version = self.store.merge(seen, after, self.version)
            self.locking.append(question)
            self.wrote |= statement.shape.writes
        if not (statement.shape.takes_locks and (result.rows or result.rowcount > 0)):
            self.guarded = False
        return result

    def spoil(self) -> None:
        """PostgreSQL undoes the work since the last savepoint, and refuses any more."""
        self._go_back(self.savepoints[-1])
        self.spoiled = True

    def save(self, name: str) -> None:
        self.savepoints.append(Savepoint(name, self.base, self.version, len(self.locking)))

    def release(self, name: str) -> None:
        del self.savepoints[self._find(name) :]

    def roll_back_to(self, name: str) -> None:
        del self.savepoints[self._find(name) + 1 :]
        self._go_back(self.savepoints[-1])
        self.spoiled = self.guarded = False

    def _find(self, name: str) -> int:
        return max(at for at, savepoint in enumerate(self.savepoints) if savepoint.name == name)

    def _go_back(self, savepoint: Savepoint) -> None:
        self.base, self.version = savepoint.base, savepoint.version
        del self.locking[savepoint.statements :]

    def _without_locked_rows(self, table: str, others: Sequence["Transaction"]) -> Version:
        schema, contents = self.version.schema, self.version.contents
        locked = set[Lock]().union(*(other.locks() for other in others))
        rows = contents.get(table, ())
        free = tuple(
            row for row in rows if Lock(Mode.ROW, table, schema.key_of(table, row)) not in locked
        )
        if free == rows:
            return self.version
        return self.store.shared(Version(schema, contents | {table: free}))


def _only_takes_a_number(insert: Statement, version: Version) -> bool:
    """Whether other transactions' rows can change nothing about this insert but its new id."""
    reads = version.schema.triggers or insert.shape.says("SELECT")
    return insert.shape.table in version.schema.numbered and not reads
