"""The report in the terminal: the findings that matter, then a table with a task in each row."""

import re
from collections import defaultdict
from collections.abc import Iterator
from textwrap import fill, indent

from sagalab.story.patterns import mend
from sagalab.survey.answers import QUESTIONS, Finding
from sagalab.survey.telling.verdicts import NOT_REACHED, Row

WIDTH = 92
HEADLINES = {
    "repeat": "is not safe to deliver again",
    "interrupt": "is not safe to run again after a crash",
    "overlap": "is not safe to run twice at once",
    "early": "can start before its sender has committed",
}


def headline(finding: Finding) -> str:
    return f"{finding.task} {HEADLINES[finding.question]}"


def standing(finding: Finding) -> str:
    if finding.accepted:
        return "The baseline accepts this."
    if finding.question == "early":
        return "This can happen with any settings."
    if finding.allowed_by:
        return f"This can happen now, because of {' and '.join(finding.allowed_by)}."
    return "This is advice: it matters once you turn on acks_late or retries."


def of_finding(finding: Finding) -> str:
    others = [f"In other tests: {'; '.join(finding.elsewhere.values())}"] * bool(finding.elsewhere)
    parts = [
        "\n".join([f"{finding.difference}, at {finding.place}", *others, standing(finding)]),
        finding.story,
        fill(f"What usually mends it: {mend(finding.pattern)}", WIDTH, break_long_words=False),
        f"Found in {finding.test}\nReplay it with: {finding.replay}",
    ]
    return printable("\n\n".join(parts))


def table(rows: list[Row]) -> Iterator[str]:
    width = max(len(row.name) for row in rows) if rows else 0

    def line(name: str, *cells: str) -> str:
        return f"{name:{max(width, 4)}}  {''.join(f'{cell:11}' for cell in cells)}".rstrip()

    yield line("task", *QUESTIONS, "acks_late?")
    for row in sorted(rows, key=lambda row: not row.tests):
        verdicts = (row.answers[question].verdict for question in QUESTIONS)
        yield line(row.name, *verdicts, row.late_acks) + f"    ({NOT_REACHED})" * (not row.tests)


def unknowns(rows: list[Row]) -> Iterator[str]:
    """Each reason once, with the tasks and questions to which it applies."""
    reasons: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in (each for each in rows if each.tests):
        for question, (verdict, reason) in row.answers.items():
            if verdict == "unknown":
                reasons[reason][row.name].append(question)
    for reason, names in reasons.items():
        which = ", ".join(f"{name} ({', '.join(asked)})" for name, asked in names.items())
        said = fill(f"Unknown, because {reason.rstrip('.')}:", WIDTH, break_long_words=False)
        yield printable(f"{said}\n{indent(fill(which, WIDTH, break_long_words=False), '  ')}")


def summary(rows: list[Row], reruns: int) -> str:
    findings = [finding for row in rows for finding in row.findings]
    failing, accepted = sum(f.fails for f in findings), sum(f.accepted for f in findings)
    counts = [f"{failing} that can happen now", f"{len(findings) - failing - accepted} as advice"]
    counts += [f"{accepted} accepted"] * bool(accepted)
    reached = sum(bool(row.tests) for row in rows)
    tests = len({test for row in rows for test in row.tests})
    return (
        f"Findings: {', '.join(counts)}. "
        f"Tasks reached: {reached} of {len(rows)}. Tests that reach one: {tests}. Reruns: {reruns}."
    )


def printable(text: str) -> str:
    """A value from the database must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda odd: ascii(odd[0])[1:-1], text)
