"""`--sagalab-report`: a JSON file, or one page that needs no other file and no network."""

import json
import re
from html import escape
from pathlib import Path

from sagalab.story.patterns import lesson_of, mend
from sagalab.survey.answers import QUESTIONS, Finding
from sagalab.survey.replay import digest
from sagalab.survey.telling import text
from sagalab.survey.telling.verdicts import Row

STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
table { border-collapse: collapse; table-layout: fixed; width: 100%; min-width: 54rem }
tr:first-child th:first-child { width: 34% } summary { cursor: pointer }
.wide, pre { overflow-x: auto }
th, td { text-align: left; vertical-align: top; padding: .4rem .8rem; border-top: 1px solid #8886 }
small { display: block; font-weight: normal } section { margin-top: 3rem }
svg { max-width: min(100%, 32rem); height: auto }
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
<h1>Which tasks are safe?</h1><p>{escape(summary)} Open an answer for its reason.</p>
<div class="wide"><table><tr>{heads}</tr>
{body}</table></div>
{"".join(map(_section, findings))}</html>
"""


def _table_row(row: Row) -> str:
    cells = "".join(
        f'<td class="{verdict}"><details><summary>{verdict}</summary>'
        f"<small>{_with_code(reason)}</small></details></td>"
        for verdict, reason in row.answers.values()
    )
    links = "".join(f' <a href="#{_anchor(each)}">{each.question}</a>' for each in row.findings)
    place = f"<small>{escape(row.place)}{links and ', findings:'}{links}</small>"
    name = f'<th scope="row">{escape(row.name).replace(".", ".<wbr>")}{place}</th>'
    return f'<tr>{name}{cells}<td class="{row.late_acks}"><b>{row.late_acks}</b></td></tr>'


def _anchor(finding: Finding) -> str:
    return digest(f"{finding.task} {finding.cause}")


def _with_code(words: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(words))


def _section(finding: Finding) -> str:
    return f"""<section id="{_anchor(finding)}"><h2>{escape(text.headline(finding))}</h2>
<p><b>{escape(finding.difference)}</b>, at <code>{escape(finding.place)}</code>.
{escape(text.standing(finding))}</p>
{finding.diagram}
<details><summary>The story as text</summary><pre>{escape(finding.story)}</pre></details>
<p>What usually mends it: {_with_code(mend(finding.pattern))}</p>
<p>Found in <code>{escape(finding.test)}</code>. Replay it with:</p>
<pre>{escape(finding.replay)}</pre></section>
"""
