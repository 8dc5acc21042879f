"""What a trial has changed: rows, mail, and calls that change something outside."""

from collections import Counter
from typing import NamedTuple

from sagalab.survey.watching import files
from sagalab.survey.watching.acts import Act, Role
from sagalab.survey.watching.copy import Scene
from sagalab.survey.watching.rows import Table


class EndState(NamedTuple):
    tables: dict[str, Table]
    acts: tuple[Act, ...]

    @classmethod
    def of(cls, scene: Scene) -> "EndState":
        written = {files.NAME: files.table(scene.files)} if scene.files else {}
        return cls(scene.rows.now() | written, tuple(scene.acts))

    def counts(self) -> Counter[str]:
        """A call that is repeated with the same idempotency key is one call."""
        counted = [each for each in self.acts if each.role not in (Role.READS, Role.LOCKS)]
        distinct = {(each.subject, each.identity or n) for n, each in enumerate(counted)}
        return Counter(subject for subject, _ in distinct)

    def is_empty(self) -> bool:
        return not self.counts() and all(each.before == each.after for each in self.tables.values())
