"""What a search found."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Findings:
    schedules: int = 0
    broken: int = 0
    complete: bool = True  # no schedule was skipped
    damage: Counter[str] = field(default_factory=Counter)  # broken schedules, by kind
    examples: dict[str, str] = field(default_factory=dict)  # the shortest for each kind
    left_out: list[str] = field(default_factory=list)  # scenarios that this code cannot run
    halted: bool = False  # it met an endless loop, and each further one would take seconds

    def add(self, other: "Findings") -> None:
        self.schedules += other.schedules
        self.broken += other.broken
        self.complete &= other.complete
        self.damage += other.damage
        self.left_out += other.left_out
        self.halted |= other.halted
        for kind, example in other.examples.items():
            self.examples[kind] = min(self.examples.get(kind, example), example, key=faults_in)

    def offer(self, kind: str, example: str) -> None:
        self.examples[kind] = min(example, self.examples.get(kind, example), key=faults_in)


def faults_in(example: str) -> int:
    return example.count("/")
