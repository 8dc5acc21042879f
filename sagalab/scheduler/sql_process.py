"""A process's SQL: its transactions, the locks that they wait for, and their commits."""

import sqlite3
from functools import partial

from sagalab.databases.base import ABORTED
from sagalab.databases.memory.locks import Claim, Lock, Mode
from sagalab.databases.memory.scratch import BROKEN_FOREIGN_KEY
from sagalab.databases.memory.statements import Result, Statement, result
from sagalab.databases.memory.stores import Store
from sagalab.databases.memory.transactions import Transaction
from sagalab.faults import Fault, Impossible, Point
from sagalab.runtime.execution import Work
from sagalab.scheduler.process import Process
from sagalab.scheduler.state import SharedState


def outage(text: str) -> Result:
    return result(error=(sqlite3.OperationalError, text), injected=True)


OK = result()
LOCKED = outage("database is locked")
DEADLOCK = outage("deadlock detected")
NOT_AVAILABLE = outage("could not obtain lock on row")
SPOILED = result(error=(sqlite3.InternalError, ABORTED))
ORPHANED = result(error=(sqlite3.IntegrityError, BROKEN_FOREIGN_KEY))


class SqlProcess(Process):
    """A process whose doings are real."""

    def __init__(self, scheduler: SharedState, work: Work, depth: int = 0) -> None:
        super().__init__(scheduler, work, depth)
        self.stores = scheduler.stores
        self.transactions: list[Transaction] = []
        self.waits_for: tuple[SqlProcess, bool] | None = None  # and whether PostgreSQL surely would

    def begin(
        self, store: Store, writing: bool, reading: int | None, immediate: bool, alone: bool
    ) -> int | Result:
        """The transaction's number, or an error. `reading` is one that has only read so far."""
        point = store.writing if writing else store.reading
        if not store.outside and self.before(point):
            return outage(f"the {store.resource} is down")
        # SQLite would leave a process that takes its write lock twice waiting for itself.
        if writing and (
            store in self.scheduler.locks or (immediate and store in self.locked_stores())
        ):
            self.note(f"the {store.resource} is locked by another transaction")
            return LOCKED
        if reading is None:
            reading = len(self.transactions)
            self.transactions.append(Transaction(store, self.stores[store]))
        open_ = self.transactions[reading]
        open_.just_begun = True
        if alone and (error := self._be_alone(open_)):
            return error
        if writing and not store.outside:
            self.after(point)
        return reading

    def sql(self, number: int, statement: Statement) -> Result:
        open_ = self.transactions[number]
        if open_.spoiled:
            return self._refuse()
        point, asked_at = self._point_before(open_, statement), self.now
        if point and self.before(point):
            answer = outage(f"the {open_.store.resource} is down")
        else:
            answer = self._run(open_, statement, asked_at)
        if answer.error:
            open_.spoil()
            self.wake()
        elif open_.has_locks and open_ not in self.held:
            self._hold(open_)
        if point and not answer.error:
            self.after(point)
        return answer

    def savepoint(self, number: int, verb: str, name: str) -> Result:
        open_ = self.transactions[number]
        if verb != "SAVEPOINT" and not any(each.name == name for each in open_.savepoints):
            open_.spoil()
            return result(error=(sqlite3.OperationalError, f"no such savepoint: {name}"))
        if verb == "ROLLBACK TO":
            open_.roll_back_to(name)
            self.wake()
        elif open_.spoiled:
            return self._refuse()
        elif verb == "SAVEPOINT":
            open_.save(name)
        else:
            open_.release(name)
        return OK

    def commit(self, number: int) -> Result:
        done = self.transactions[number]
        store = done.store
        if done.spoiled:
            self.note("a statement has failed, so the commit is a rollback")
        if done.spoiled or done.version is done.base:
            self._finish(done)
            return OK
        point, _ = store.commit(done.base, done.version)
        fault = None if store.outside else self.before(point)
        done.catch_up(self.stores[store])
        if fault is Fault.FAIL or store.breaks_a_deferred_key(done.version):
            self._finish(done)
            return outage(f"the {store.resource} is down") if fault else ORPHANED
        self.stores[store] = done.version
        self.changed()
        for change in store.commit(done.base, done.version)[1] if self.scheduler.told else ():
            self.note(change.text, change.peer, change.subject, store.resource)
        if fault:
            self.mishap("the commit worked, but the database's reply was lost", store.resource)
        self._finish(done)
        if not store.outside:
            self.after(point)
        return outage("the connection was lost") if fault else OK

    def rollback(self, number: int) -> None:
        undone = self.transactions[number]
        if self.scheduler.told and (changes := undone.store.describe(undone.base, undone.version)):
            self.note(f"rolled back: {'; '.join(change.text for change in changes)}")
        self._finish(undone)

    def locked_stores(self) -> set[Store]:
        return {each.store for each in self.held if isinstance(each, Transaction)}

    def _point_before(self, open_: Transaction, statement: Statement) -> Point | None:
        just_begun, open_.just_begun = open_.just_begun, False
        if open_.store.outside or (just_begun and not self.scheduler.rules):
            return None
        first_write = statement.shape.writes and not open_.wrote
        point = open_.store.point_before(statement, open_.guarded, first_write)
        return point._replace(kind="") if just_begun else point  # the explorer has had `begin`

    def _run(self, open_: Transaction, statement: Statement, asked_at: float) -> Result:
        """A statement that has waited starts again, and so sees the rows that it waited for."""
        snapshot = None
        while True:
            open_.catch_up(self.stores[open_.store])
            snapshot = snapshot or open_.version
            others = self._others(open_) if statement.shape.takes_locks else []
            asked = statement.held_up(asked_at, self.now)
            question = open_.question(asked, self.now, others, snapshot)
            if not (others and (found := _blocker(open_.store.claim(question).needs, others))):
                return open_.run(question)
            if "NOWAIT" in statement.shape.locking and _surely(found[1]):
                return NOT_AVAILABLE
            if error := self._wait_for(*found, statement.shape.doing):
                return error

    def _be_alone(self, open_: Transaction) -> Result | None:
        needs = Claim(open_.version.schema).tables(open_.version.contents).needs
        while found := _blocker(needs, self._others(open_)):
            if error := self._wait_for(*found, open_.store.writing.doing):
                return error
        open_.exclusive = True
        self._hold(open_)
        return None

    def _wait_for(self, other: Transaction, locks: set[Lock], doing: str) -> Result | None:
        holder: SqlProcess = self.scheduler.holders[other]
        if holder is self:
            self.note(f"{doing} waits for a lock that this very process holds")
            return LOCKED
        last, surely = holder, _surely(locks)
        while last is not self and last.waits_for:
            last, that_too = last.waits_for
            surely &= that_too
        if last is self:
            if not surely:
                raise Impossible(f"{self.work.name} and {holder.work.name} wait for each other")
            self.mishap(f"deadlock with {holder.work.name} while {doing}", other.store.resource)
            return DEADLOCK
        self.note(f"{doing} waits for a lock that {holder.work.name} holds")
        self.waits_for = holder, _surely(locks) and not self.locked_stores() - {other.store}
        try:
            woken = self.wait(partial(self._is_free, other, locks))
        finally:
            self.waits_for = None
        if woken:
            self.note(f"the lock is free, so {self.work.name} goes on {doing}")
        return None if woken else LOCKED

    def _is_free(self, other: Transaction, locks: set[Lock]) -> bool:
        return other not in self.scheduler.holders or not locks & other.locks()

    def _others(self, mine: Transaction) -> list[Transaction]:
        holders = self.scheduler.holders
        return [each for each in holders if each.store is mine.store and each is not mine]

    def _hold(self, open_: Transaction) -> None:
        self.scheduler.holders[open_] = self
        self.hold(open_, partial(self.scheduler.holders.pop, open_, None))

    def _finish(self, open_: Transaction) -> None:
        if open_ in self.held:
            self.held[open_]()
            self.let_go(open_)

    def _refuse(self) -> Result:
        self.note("a statement has failed, so the database refuses the rest of the transaction")
        return SPOILED


class Onlooker(SqlProcess):
    """The test itself, or the audit. Nothing goes wrong for it."""

    def before(self, point: Point) -> Fault | None:
        return None

    def after(self, point: Point) -> None:
        pass


def _blocker(needs: set[Lock], others: list[Transaction]) -> tuple[Transaction, set[Lock]] | None:
    return next(((each, locks) for each in others if (locks := needs & each.locks())), None)


def _surely(locks: set[Lock]) -> bool:
    """The lab knows a row's lock exactly. It may take the others where PostgreSQL would not."""
    return any(lock.mode is Mode.ROW for lock in locks)
