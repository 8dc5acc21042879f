"""SQLAlchemy's sessions outlive a process, or a schedule. What they remember must not.

A worker's child is one process, so its sessions last from one task to the next.
"""

from contextlib import ExitStack, suppress
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from sqlalchemy import event
from sqlalchemy.orm import Session
from sqlalchemy.orm.session import _sessions

from sagalab.databases.real.found import UNCOMMITTED, Databases
from sagalab.runtime.watch import Actor, current_actor


class Sessions:
    def __init__(self, databases: Databases, stack: ExitStack) -> None:
        self.databases = databases
        self.uncommitted: set[Any] = set()  # the dialects of engines that the test has left so
        self.users: WeakKeyDictionary[Any, Actor] = WeakKeyDictionary()
        self.used: WeakSet[Any] = WeakSet()
        self.kept: list[Any] = []  # so that `then` can read the objects that `when` returned
        self.at_start: WeakKeyDictionary[Any, set[Any]] = WeakKeyDictionary()
        for session in list(_sessions.values()):
            self._take_stock(session)
        listeners = {
            "after_begin": lambda session, *_: self._use(session, just_begun=True),
            "before_attach": lambda session, *_: self._use(session),
            "do_orm_execute": lambda state: self._use(state.session),
        }
        for name, listener in listeners.items():
            event.listen(Session, name, listener)
            stack.callback(event.remove, Session, name, listener)
        databases.tidy_ups.append(self._tidy_up)

    def _take_stock(self, session: Any) -> None:
        self.at_start[session] = set(session.identity_map.keys())
        transaction = session.get_transaction()
        if transaction and _has_changes(session):
            self.uncommitted |= {each.dialect for each in transaction._connections}
            for each in session.new:
                with suppress(Exception):  # another test's, with no engine any more
                    self.uncommitted.add(session.get_bind(type(each)).dialect)
        else:
            self.used.add(session)

    def _use(self, session: Any, just_begun: bool = False) -> None:
        self.used.add(session)
        actor, user = current_actor.get(), self.users.get(session)
        if actor and actor is not user:
            if user and user.running:
                self.databases.shared_between_processes()
            elif user and not just_begun:
                user.end()  # a global session, of which each real process would have its own
            self.users[session] = actor
            self.kept.append(session)
            actor.cleanup.callback(self._leave, session, actor)

    def _leave(self, session: Any, actor: Actor) -> None:
        if self.users.get(session) is actor:
            _end_transaction(session)

    def _tidy_up(self, forget: bool) -> None:
        for session in list(self.used):
            if not forget and (session.new or session.deleted):
                self.databases.watch.stop(UNCOMMITTED.format("`given`"))
            _end_transaction(session)
            if forget:
                old = self.at_start.get(session, ())
                for key, each in session.identity_map.items():
                    if key not in old and each in session:
                        session.expunge(each)
                if not session.identity_map:  # most are garbage, and any other is met again
                    self.used.discard(session)
        if forget:
            self.kept.clear()


def _has_changes(session: Any) -> bool:
    transaction = session.get_transaction()
    flushed = transaction._new or transaction._dirty or transaction._deleted
    return bool(flushed or session.new or session.deleted)


def _end_transaction(session: Any) -> None:
    try:
        session.rollback()
        session.expire_all()
    except BaseException:  # its process died in the middle of a flush or a commit
        with suppress(Exception):
            session.close()
