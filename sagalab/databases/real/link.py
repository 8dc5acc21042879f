"""One process's connection to a real database. Its statements and commits are fault points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sagalab.databases.base import Database
from sagalab.databases.sql import Kind, Shape, shape_of
from sagalab.databases.wording import words
from sagalab.faults import Fault, Point, injected
from sagalab.runtime.execution import Died, alive, ask
from sagalab.runtime.watch import Actor, Watch, exposed

Action = Callable[[], Any]


@dataclass
class Statement:
    sql: str
    parameters: Any
    cursor: Any
    run: Action
    locks: bool = False  # the app asked for FOR UPDATE, which SQLite's text does not show

    @property
    def shape(self) -> Shape:
        return shape_of(self.sql)


class RealDatabase(Database):
    """It is copied when the code first touches it, and put back before each schedule."""

    def __init__(self, name: str, watch: Watch) -> None:
        super().__init__(name)
        self.watch = watch

    def link(self, raw: Any, actor: Actor) -> "Link":
        raise NotImplementedError

    def on_the_clock(self, raw: Any, sql: str) -> str:
        """The statement to run in place of `sql`, so that its `now()` is the app's."""
        raise NotImplementedError

    def before_processes(self) -> None:
        """`given` has returned."""

    def after_processes(self) -> None:
        """`then` is next."""

    def close(self) -> None:
        raise NotImplementedError


class Link:
    def __init__(self, database: RealDatabase, raw: Any, actor: Actor) -> None:
        self.database, self.raw, self.actor = database, raw, actor
        self._forget()

    # What differs between SQLite and PostgreSQL

    def autocommits(self) -> bool:
        raise NotImplementedError

    def outage_error(self) -> Exception:
        raise NotImplementedError

    def begin(self) -> None:
        """Open a transaction on a connection that autocommits."""

    def undo(self) -> None:
        """Roll back, however the transaction began."""
        self.raw.rollback()

    def kind_of(self, shape: Shape) -> Kind:
        return shape.kind

    def run_statement(self, statement: Statement, writes: bool) -> Any:
        """Run it, waiting for whichever process holds a lock that it needs."""
        raise NotImplementedError

    def run_control(self, statement: Statement) -> Any:
        """Run a BEGIN, or a statement about a savepoint."""
        return statement.run()

    def run_commit(self, commit: Action) -> Any:
        return commit()

    def changed_rows(self, statement: Statement) -> bool:
        return bool(statement.cursor.rowcount)

    def release(self) -> None:
        """The transaction is over, so whoever waits for its locks may go on."""
        raise NotImplementedError

    # What is the same

    def execute(self, statement: Statement) -> Any:
        if not alive():
            raise Died
        kind = self.kind_of(statement.shape)
        if kind == "commit":
            return self.commit(statement.run)
        if kind == "rollback":
            return self.rollback(statement.run)
        if kind == "setting":
            return statement.run()
        if kind in ("begin", "savepoint"):
            self._track_savepoint(statement.shape)
            self.explicit |= kind == "begin"
            return self.run_control(statement)
        if self.autocommits() and not self.explicit:
            return self._alone(statement, kind == "write")
        self._before(self._point(statement, kind == "write"))
        self.begun = True
        self.has_read |= kind == "read"
        return self._run(statement, kind == "write")

    def commit(self, commit: Action) -> Any:
        if not alive():
            raise Died
        point = self._committing(", ".join(dict.fromkeys(table for table, _ in self.changes)))
        try:
            fault = self._before(point) if self.changes else None
            result = self.run_commit(commit)
        except BaseException:
            self.rollback(self.undo)
            raise
        self._committed(fault)
        return result

    def rollback(self, rollback: Action) -> Any:
        if self.changes and alive():
            ask("note", f"rolled back: {self._told()}")
        try:
            return rollback()
        finally:
            self._forget()
            self.release()

    def close(self) -> None:
        """The process has ended, or has closed the connection. The server would do this."""
        self.rollback(self.undo)

    def _alone(self, statement: Statement, writes: bool) -> Any:
        """A statement that is its own transaction."""
        if writes and self.actor.rehearsing:
            return self._rehearse(statement)
        point = self._point(statement, writes)
        if writes:
            point = self._committing(statement.shape.subject)
            point = point._replace(faults=(*point.faults, Fault.OUTAGE))
        fault = self._before(point)
        try:
            result = self._run(statement, writes)
        except BaseException:
            self.release()
            raise
        self._committed(fault)
        return result

    def _rehearse(self, statement: Statement) -> Any:
        """Only running a write tells whether it finds a row. If it does, the rehearsal ends."""
        self._before(self.database.writing)
        self.explicit = True
        self.begin()
        try:
            result = self._run(statement, True)
            if self.changes:
                ask("touch")
            return result
        finally:
            self.rollback(self.undo)

    def _run(self, statement: Statement, writes: bool) -> Any:
        result, shape = self.run_statement(statement, writes), statement.shape
        if writes and self.changed_rows(statement):
            self.changes.append((shape.subject, words(shape, statement.parameters)))
        elif not writes and self.database.watch.tells_reads and exposed():
            locking = statement.locks or "UPDATE" in shape.locking
            ask("note", f"read {shape.subject}{' for update' * locking}")
        return result

    def _committed(self, fault: Fault | None) -> None:
        if self.changes and exposed():
            self.database.watch.effects.append(f"committed: {self._told()}")
            ask("note", f"committed: {self._told()}")
            self.database.watch.commits += 1
            ask("changed")
        self._forget()
        self.release()
        if fault is Fault.LOSE_REPLY:
            ask("mishap", "the commit took effect, but the database's reply was lost")
            raise injected(self.outage_error())

    def _before(self, point: Point) -> Fault | None:
        self.database.watch.contacts += exposed() and point.kind == "commit"
        fault: Fault | None = ask("before", point) if exposed() else None
        if fault is Fault.FAIL:
            raise injected(self.outage_error())
        return fault

    def _point(self, statement: Statement, writes: bool) -> Point:
        database, table = self.database, statement.shape.subject
        if self.begun:
            point = database.after_read if self.has_read else database.statement
        else:
            point = database.writing if writes else database.reading
        return point._replace(doing=f"writing to {table}" if writes else f"reading {table}")

    def _committing(self, tables: str) -> Point:
        return self.database.committing._replace(doing=f"committing to {tables}")

    def _track_savepoint(self, shape: Shape) -> None:
        if shape.verb == "SAVEPOINT":
            self.savepoints[shape.savepoint] = len(self.changes)
        elif shape.verb == "ROLLBACK TO":
            del self.changes[self.savepoints.get(shape.savepoint, 0) :]

    def _told(self) -> str:
        return "; ".join(dict.fromkeys(told for _, told in self.changes))

    def _forget(self) -> None:
        self.begun = self.has_read = False
        self.explicit = False  # it began with a BEGIN, on a connection that autocommits
        self.changes: list[tuple[str, str]] = []  # each write's table, and its words
        self.savepoints: dict[str, int] = {}  # with the number of changes by then
