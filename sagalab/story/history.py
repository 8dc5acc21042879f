"""What happened in a run, told as a numbered story."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sagalab.celery.broker import Message
from sagalab.celery.envelopes import Envelope
from sagalab.databases.memory.stores import Store, Version
from sagalab.story.diagram import Line, draw

LONG_ID = re.compile(r"\b([0-9a-f]{8})[0-9a-f]{24}\b")
WORTH_TELLING_S = 5  # a shorter pause gets no line
LONGEST_REPEAT = 60  # lines


class Entry(NamedTuple):
    at: float
    actor: str
    text: str
    kind: str  # event, fault, or message: a delivery, which only the diagram and frames show
    peer: str
    subject: str
    stores: dict[Store, Version]
    queue: tuple[Envelope, ...]
    resource: str = ""  # the database, broker or service that it concerns


@dataclass
class History:
    entries: list[Entry] = field(default_factory=list)

    def story(self) -> str:
        """Plain ASCII, one numbered line an event. Faults stand between stars."""
        lines = [line for line in self.lines() if line.kind != "message"]
        width = max([8, *(len(line.actor) for line in lines)])
        return "\n".join(
            f"{line.number or '':>3}  {line.actor:{width}}  {_marked(line)}" for line in lines
        )

    def svg(self, title: str = "", verdict: str = "") -> str:
        """A sequence diagram with the story's numbers. `verdict` stands under it, in red."""
        return draw(self.lines(), _plain(title), _plain(verdict))

    def lines(self) -> list[Line]:
        several = len({entry.subject for entry in self.entries} - {""}) > 1
        lines, number, at = [], 0, 0.0
        for entry in _folded(_without_idle_messages(self.entries)):
            text = entry.text
            if entry.kind == "repeat":
                lines.append(Line(0, "", text, "pause", ""))
                at = entry.at
                continue
            if entry.at - at >= WORTH_TELLING_S:
                lines.append(Line(0, "", f"{duration(entry.at - at)} later", "pause", ""))
            if several and entry.kind != "message" and entry.subject[:8] not in text:
                text += f" (order {entry.subject[:8]})"
            at, told = entry.at, entry.kind != "message"
            number += told
            sides = entry.peer, entry.resource
            lines.append(Line(number * told, entry.actor, _plain(text), entry.kind, *sides))
        return lines

    def frames(self) -> list[dict[str, Any]]:
        """For each entry, nothing folded: what happened, and the world just after it. JSON-able."""
        return [_frame(entry) for entry in self.entries]


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _plain(text: str) -> str:
    return re.sub(r"[^ -~]", lambda odd: ascii(odd[0])[1:-1], LONG_ID.sub(r"\1", text))


def _marked(line: Line) -> str:
    return {"fault": "** {} **", "pause": "... {}"}.get(line.kind, "{}").format(line.text)


def _without_idle_messages(entries: list[Entry]) -> list[Entry]:
    """Keep a delivery only if its receiver then does something worth telling."""
    return [
        entry
        for entry, following in zip(entries, [*entries[1:], None], strict=False)
        if entry.kind != "message"
        or (following and following.kind != "message" and following.actor == entry.peer)
    ]


def _folded(entries: list[Entry]) -> list[Entry]:
    """Lines that come three times or more are told once. Twice may be the very bug."""
    said = [
        (each.actor if each.kind != "message" else "", each.text, each.subject) for each in entries
    ]
    folded, start = [], 0
    while start < len(entries):
        size, times = _repeat(said, start)
        block = entries[start : start + size]
        block = _folded(block) if times > 1 else block  # retries, within each of many re-sends
        folded += block
        if times > 1:
            told = sum(each.kind not in ("message", "repeat") for each in block)
            what = "the last line" if told == 1 else f"the last {told} lines"
            last = entries[start + size * times - 1]
            folded.append(last._replace(kind="repeat", text=f"{what}, {times - 1} more times"))
        start += size * times
    return folded


def _repeat(said: list[Any], start: int) -> tuple[int, int]:
    """The size of the block that repeats from `start`, and how many times it comes."""
    for size in range(1, LONGEST_REPEAT + 1):
        block, times = said[start : start + size], 1
        while said[start + size * times : start + size * (times + 1)] == block:
            times += 1
        if times >= 3:
            return size, times
    return 1, 1


def _frame(entry: Entry) -> dict[str, Any]:
    return {
        "at": entry.at,
        "actor": entry.actor,
        "peer": entry.peer,
        "kind": entry.kind,
        "resource": entry.resource,
        "text": _plain(entry.text),
        "databases": {
            store.name: {table: version.table(table) for table in version.contents}
            for store, version in entry.stores.items()
        },
        "queue": [
            {
                "task": each.content.name,
                "queue": each.content.queue,
                "order": each.content.subject,
                "due": max(each.due, entry.at),
                "redelivered": each.redelivered,
            }
            for each in entry.queue
            if isinstance(each.content, Message)
        ],
    }
