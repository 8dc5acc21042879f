"""What a gate found."""

from dataclasses import dataclass, field
from pathlib import Path

from workshop.course import texts
from workshop.course.verdict import shown


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why something could not be checked here
    facts: list[str] = field(default_factory=list)
    generated: dict[Path, str] = field(default_factory=dict)  # what each file should hold
    blocks: dict[tuple[Path, str], str] = field(default_factory=dict)  # or between two markers

    def __iadd__(self, other: "Findings") -> "Findings":
        self.problems += other.problems
        self.skipped += other.skipped
        self.facts += other.facts
        self.generated |= other.generated
        self.blocks |= other.blocks
        return self

    def settle_generated(self, write: bool, how: str = "--write") -> None:
        """Brings each generated file up to date, or else reports that it is not."""
        wanted = dict(self.generated)
        for (file, marker), content in self.blocks.items():  # read late: it may be being edited
            page = file.read_text("utf-8-sig") if file.is_file() else ""
            if texts.has_block(page, marker):
                wanted[file] = texts.with_block(page, marker, content)
            else:
                self.problems.append(
                    f"{shown(file)} lacks <!-- {marker} --> and <!-- /{marker} -->"
                )
        for file, text in wanted.items():
            if file.is_file() and file.read_text("utf-8-sig") == text:
                continue
            if write:
                file.write_text(text, "utf-8", newline="\n")
                self.facts.append(f"wrote {file.name}")
            else:
                self.problems.append(f"{shown(file)} is stale: run `lesson verify {how}`")
