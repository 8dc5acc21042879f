"""`--sagalab-report`: a JSON file, or one page that needs no other file and no network."""

import json
from html import escape
from pathlib import Path

from sagalab.story.patterns import lesson_of, mend
from sagalab.survey.answers import QUESTIONS, Finding
from sagalab.survey.telling import text
from sagalab.survey.telling.verdicts import Row

STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
table { border-collapse: collapse } .wide, pre { overflow-x: auto }
th, td { text-align: left; vertical-align: top; padding: .4rem .8rem; border-top: 1px solid #8886 }
td { min-width: 7rem } small { display: block } svg { max-width: min(100%, 32rem); height: auto }
.safe, .yes { background: #2a42 } .unsafe, .no { background: #e333 }
"""


def write(file: Path, rows: list[Row], summary: str) -> None:
    is_json = file.suffix.lower() == ".json"
    file.parent.mkdir(parents=True, exist_ok=True)
    content = _json(rows) if is_json else _page(rows, summary)
    file.write_text(content, encoding="utf-8", errors="backslashreplace")


def _json(rows: list[Row]) -> str:
    tasks = {
        row.name: {question: row.answers[question].verdict for question in QUESTIONS}
        | {
            "acks_late": row.late_acks,
            "reasons": {question: row.answers[question].reason for question in QUESTIONS},
            "findings": [_as_data(each) for each in row.findings],
            "tests": row.tests,
        }
        for row in rows
    }
    return json.dumps({"tasks": tasks}, indent=2) + "\n"


def _as_data(finding: Finding) -> dict[str, object]:
    file, _, line = finding.place.rpartition(":")
    return {
        "question": finding.question,
        "difference": finding.difference,
        "in_other_tests": list(finding.elsewhere.values()),
        "file": file,
        "line": int(line) if line.isdigit() else None,
        "test": finding.test,
        "story": finding.story,
        "replay": finding.replay,
        "pattern": mend(finding.pattern),
        "lesson": lesson_of(finding.pattern),
        "allowed_by": finding.allowed_by,
        "accepted": finding.accepted,
        "fails": finding.fails,
    }


def _page(rows: list[Row], summary: str) -> str:
    findings = sorted((f for row in rows for f in row.findings), key=lambda each: not each.fails)
    heads = "".join(f"<th>{each}</th>" for each in ("task", *QUESTIONS, "acks_late?"))
    body = "\n".join(map(_table_row, sorted(rows, key=lambda row: not row.tests)))
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>sagalab: which tasks are safe?</title><style>{STYLE}</style>
<h1>Which tasks are safe?</h1><p>{escape(summary)}</p>
<div class="wide"><table><tr>{heads}</tr>
{body}</table></div>
{"".join(map(_section, findings))}</html>
"""


def _table_row(row: Row) -> str:
    cells = "".join(
        f'<td class="{verdict}"><b>{verdict}</b><small>{escape(reason)}</small></td>'
        for verdict, reason in row.answers.values()
    )
    name = f'<th scope="row">{escape(row.name)}<small>{escape(row.place)}</small></th>'
    return f'<tr>{name}{cells}<td class="{row.late_acks}"><b>{row.late_acks}</b></td></tr>'


def _section(finding: Finding) -> str:
    return f"""<section><h2>{escape(text.headline(finding))}</h2>
<p><b>{escape(finding.difference)}</b>, at <code>{escape(finding.place)}</code>.
{escape(text.standing(finding))}</p>
{finding.diagram}
<details><summary>The story as text</summary><pre>{escape(finding.story)}</pre></details>
<p>What usually mends it: {escape(mend(finding.pattern))}</p>
<p>Found in <code>{escape(finding.test)}</code>. Replay it with:</p>
<pre>{escape(finding.replay)}</pre></section>
"""
