"""The findings that a team has accepted. No entry names a line or a test, so both may change."""

import json
from pathlib import Path

import pytest

from sagalab.survey.answers import Finding

Entry = tuple[str, str, str]
FIELDS = ("task", "question", "difference")


def read(file: Path) -> set[Entry] | None:
    """None if there is no such file yet."""
    if not file.exists():
        return None
    try:
        entries = json.loads(file.read_bytes())["accepted"]
        return {
            (e["task"].strip(), e["question"].strip(), e["difference"].strip()) for e in entries
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise pytest.UsageError(
            f"{file} is not a baseline that sagalab wrote ({type(error).__name__}: {error}). "
            "Mend it, or delete it to have a new one written."
        ) from None


def write(file: Path, findings: list[Finding]) -> set[Entry]:
    entries = {entry for finding in findings for entry in _entries(finding)}
    accepted = [dict(zip(FIELDS, entry, strict=True)) for entry in sorted(entries)]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"accepted": accepted}, indent=2) + "\n", encoding="utf-8")
    return entries


def accept(findings: list[Finding], entries: set[Entry]) -> None:
    for finding in findings:
        finding.accepted = _entries(finding) <= entries


def _entries(finding: Finding) -> set[Entry]:
    return {(finding.task, finding.question, subject) for subject in finding.subjects}
