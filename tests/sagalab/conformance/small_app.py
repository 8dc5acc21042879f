"""One row's app. The lab and the real worker run this same code, and it writes down all it sees."""

import time
from functools import partial

from celery import chain, chord, group, signals
from celery.exceptions import Ignore, Reject, SoftTimeLimitExceeded
from sqlalchemy import NullPool, create_engine, event, insert, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, scoped_session, sessionmaker

SOON_S, LONG_S, LATE_S = 3, 6, 16  # each leaves a busy machine time to finish what comes before it
FOR_EVER_S = 600
SIGNALS = ("task_failure", "task_retry", "task_revoked", "task_success")


class Base(DeclarativeBase):
    pass


class Event(Base):
    __tablename__ = "events"
    id: Mapped[int] = mapped_column(primary_key=True)
    what: Mapped[str]


class SmallApp:
    def __init__(self, celery, folder, row, service):
        self.celery, self.row, self.service = celery, row, service
        self.engine = create_engine(f"sqlite:///{folder}/{row.name}.db", poolclass=NullPool)
        event.listen(self.engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous = OFF"))
        Base.metadata.create_all(self.engine)
        self.session = scoped_session(sessionmaker(self.engine))
        self.subject_id, self.last_id = f"{row.name}-subject", f"{row.name}-last"
        app = self

        def task(function, **settings):
            name = f"{row.name}.{function.__name__}"
            return celery.task(name=name, shared=False, lazy=False, **settings)(function)

        def subject(self):
            return app.behave(self)

        def on_failure(self, error, *_):
            app.record(f"on_failure with {type(error).__name__}")

        def other():
            self.record("the other task ran")
            if row.behaviour == "leaves a session open":
                self.session.commit()
            return "other"

        def last(results=None):
            parts = sorted(map(_kind, results)) if isinstance(results, list) else ""
            self.record(f"the last task ran {parts}")

        def errback():
            self.record("the errback that is a message ran")

        def inline(request, error, traceback):
            self.record(f"the errback that is a call ran with {type(error).__name__}")

        more = {"bind": True, "default_retry_delay": 1, "on_failure": on_failure}
        self.subject = task(subject, **more, **row.settings)
        self.other, self.last, self.errback, self.inline = map(task, (other, last, errback, inline))
        for name in SIGNALS:
            getattr(signals, name).connect(self.hear, sender=self.subject)

    def hear(self, signal, **_):
        self.record(f"signal {signal.name}")

    def record(self, what):
        with self.engine.begin() as db:
            return db.execute(insert(Event).values(what=what)).lastrowid

    def outcome(self):
        """Parallel children finish in any order, so the events are sorted."""
        with self.engine.connect() as db:
            events = list(db.scalars(select(Event.what).order_by(Event.what)))
        ids = [self.last_id] if self.row.fault == "duplicate" else [self.subject_id, self.last_id]
        return events + [f"{each} is {self.celery.backend.get_state(each)}" for each in ids]

    def behave(self, task):
        request, behaviour = task.request, self.row.behaviour
        again = bool(request.delivery_info["redelivered"])
        run = self.record(f"started, redelivered={again}, retries={request.retries}")
        try:
            self.service.call(partial(self.record, "the service acted"))
            if behaviour == "is terminated":
                self.celery.control.revoke(request.id, terminate=True, signal="SIGKILL")
            if behaviour in ("is terminated", "oversleeps") and not again:
                time.sleep(FOR_EVER_S)
        except SoftTimeLimitExceeded:
            self.record("met its soft limit")
            if self.row.settings.get("time_limit") and behaviour == "oversleeps":
                time.sleep(FOR_EVER_S)
            raise
        if behaviour == "sleeps":
            time.sleep(LONG_S)
        self.record("finished")
        if behaviour == "leaves a session open":
            self.session.add(Event(what="another task committed this"))
        if behaviour == "raises":
            raise LookupError
        if behaviour == "retries" and not request.retries:
            raise task.retry()
        if behaviour == "rejects" or (behaviour == "requeues" and not again):
            raise Reject("no", requeue=behaviour == "requeues")
        if behaviour == "ignores":
            raise Ignore
        if behaviour == "waits for a result":
            self.other.delay().get(timeout=LONG_S)
        return run  # each run has a result of its own

    def send(self):
        shape, behaviour = self.row.shape, self.row.behaviour
        subject = self.subject.si().set(task_id=self.subject_id)
        other, last = self.other.si(), self.last.s().set(task_id=self.last_id)
        if shape == "last part of a chord" or behaviour == "is revoked":
            subject.set(countdown=SOON_S)
        if behaviour == "has a countdown":
            subject.set(countdown=LONG_S)
        if behaviour == "expires":
            subject.set(countdown=LONG_S, expires=LONG_S - 1)
        if behaviour == "expires in the queue":
            subject.set(expires=0.5)
        if behaviour == "is revoked":
            self.celery.control.revoke(self.subject_id)
        for errback in (self.errback.si(), self.inline.s()):
            (last if "part of a chord" in shape else subject).link_error(errback)
        canvases = {
            "alone": lambda: subject.set(link=last),
            "first in a chain": lambda: chain(subject, other, last),
            "second in a chain": lambda: chain(other, subject, last),
            "in a group": lambda: group(subject, other),
            "early part of a chord": lambda: chord([subject, other.set(countdown=LATE_S)], last),
            "last part of a chord": lambda: chord([other, subject], last),
            "body of a chord": lambda: chord([other, self.other.si()], subject),
        }
        canvases[shape]().apply_async()


def _kind(result):
    return "other" if result == "other" else "subject"
