"""What `explore` returns."""

from dataclasses import dataclass, field


@dataclass
class Report:
    schedules: int = 0
    broken: int = 0
    complete: bool = False  # each schedule of the chosen kinds was tried, and nothing was unseen
    accepted: list[str] = field(default_factory=list)  # broken schedules that `accept` names
    gaps: list[str] = field(default_factory=list)  # the names of those that `accept` names
    without: list[str] = field(default_factory=list)
    only: list[str] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)  # what the code uses, and the lab cannot follow
    notes: list[str] = field(default_factory=list)
    stopped: str = ""  # why it ended early, and how far it got

    @property
    def needs_telling(self) -> bool:
        return bool(self.unseen or self.notes or self.stopped or self.gaps)

    def __str__(self) -> str:
        extent = "complete" if self.complete else "not complete"
        accepted = f", {len(self.accepted):,} accepted" if self.accepted else ""
        without = f", without {', '.join(self.without)}" if self.without else ""
        without = f", only {', '.join(self.only)}" if self.only else without
        count = f"{self.schedules:,} schedule{'s' * (self.schedules != 1)}"
        lines = [
            f"{count}: {self.broken:,} broken{accepted} ({extent}{without}).",
            self.stopped,
            *(f"The lab cannot see {each}." for each in self.unseen),
            f"Accepted gaps: {', '.join(self.gaps)}." if self.gaps else "",
            *(f"Note: {each}." for each in self.notes),
        ]
        return "\n  ".join(filter(None, lines))
