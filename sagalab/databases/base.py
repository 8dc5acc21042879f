"""What the lab needs to know of any database: its name, and the points at which it can fail."""

from sagalab.faults import COMMIT, TRANSACTION, Fault, Point

ABORTED = "current transaction is aborted, commands ignored until end of transaction block"


class Database:
    def __init__(self, name: str) -> None:
        self.name, self.resource = name, f"{name} database"
        self.reading = Point(
            "begin", self.resource, f"reading {name}", faults=(Fault.FAIL, Fault.OUTAGE)
        )
        self.writing = Point(
            "begin", self.resource, f"writing to {name}", frozenset([TRANSACTION]), (Fault.OUTAGE,)
        )
        self.after_read = Point("statement", self.resource, "its next statement")
        self.statement = self.after_read._replace(guarded=True)
        faults = Fault.CRASH, Fault.FAIL, Fault.LOSE_REPLY
        self.committing = Point("commit", self.resource, "committing", frozenset([COMMIT]), faults)

    def restore(self) -> None:
        """A database on a real server puts itself back here, before each run."""
