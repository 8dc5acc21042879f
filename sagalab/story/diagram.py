"""A story as a sequence diagram: one SVG with no script, style sheet or font of its own.

It is narrow however many parties there are, so that its words can be read on a phone.
"""

import re
import textwrap
from typing import NamedTuple

from sagalab.story.canvas import LEADING, LETTER, WIDTH, Canvas

GUTTER, EDGE = 30, 8  # left of the drawing, for the numbers, and right of it
SPAN = WIDTH - GUTTER - EDGE
ROOMY = 5  # lanes whose names fit side by side
MOST_LANES = 7  # beyond this, a database gets a lane only if a fault concerns it
OWN_FAULT = re.compile(r" (crashed|stalled) (before|after) ")  # the other party is not to blame


class Line(NamedTuple):
    number: int  # 0 if the story gives it none
    actor: str
    text: str
    kind: str  # event, fault, message or pause
    peer: str
    resource: str = ""  # the database, broker or service that it concerns


def draw(lines: list[Line], title: str, verdict: str) -> str:
    return _Drawing(lines).svg(title, verdict)


def parties(lines: list[Line]) -> list[str]:
    """Each process and outside service, in order of appearance, and the databases that fit."""
    acting = [line for line in lines if line.actor not in ("", "lab")]
    named = (name for line in acting for name in (line.actor, line.peer or line.resource))
    everyone = list(dict.fromkeys(filter(None, named)))
    needed = {name for line in acting for name in (line.actor, line.peer)}
    needed |= {line.resource for line in acting if line.kind == "fault"}
    return [name for name in everyone if name in needed or len(everyone) <= MOST_LANES]


class _Drawing:
    def __init__(self, lines: list[Line]) -> None:
        self.lines, self.canvas, self.y = lines, Canvas(), 12
        names = parties(lines)
        self.rows = 1 if len(names) <= ROOMY else 2  # or the names take turns, above and below
        self.box = min(SPAN * self.rows // (len(names) + self.rows - 1 or 1), 150)
        step = (SPAN - self.box) // max(len(names) - 1, 1)
        left = GUTTER + (SPAN - step * (len(names) - 1)) // 2
        self.lanes = {name: left + step * index for index, name in enumerate(names)}

    def svg(self, title: str, verdict: str) -> str:
        self._paragraph(title, "ink")
        tops = self._names()
        for line in self.lines:
            self._line(line)
        for x, top in tops.items():
            self.canvas.line(f"M{x} {top}V{self.y}", "rule", behind=True)
        self.y += 10
        self._paragraph(verdict, "red")
        return self.canvas.svg(title or "Sequence diagram", self.y)

    def _names(self) -> dict[int, int]:
        """Returns where each lifeline begins."""
        wrapped = [textwrap.wrap(name, max(self.box // 8, 9)) for name in self.lanes]
        height, tops = 16 * max(map(len, wrapped), default=0) + 8, {}
        for index, (x, words) in enumerate(zip(self.lanes.values(), wrapped, strict=True)):
            top = tops[x] = self.y + index % self.rows * (height + 4)
            self.canvas.rect(x - self.box // 2 + 4, top, self.box - 8, height, "ink")
            for row, text in enumerate(words):
                y = top + height // 2 - 8 * len(words) + 16 * row + 13
                self.canvas.text(x, y, text, "paper", 'font-size="15"')
        self.y += self.rows * (height + 4) + 6
        return tops

    def _line(self, line: Line) -> None:
        if line.number:
            self.canvas.text(15, self.y + 19, str(line.number), "grey", 'font-size="14"')
        fault, target = line.kind == "fault", line.peer or line.resource
        if line.kind == "pause" or line.actor not in self.lanes:
            colours = ("red", "pink") if fault else ("grey", "mist")
            self._words(GUTTER + SPAN // 2, line.text, *colours, least=SPAN)
        elif target in self.lanes and target != line.actor and not OWN_FAULT.search(line.text):
            self._arrow(line, self.lanes[line.actor], self.lanes[target])
        elif line.kind == "message":
            self._words(self.lanes[line.actor], line.text, "grey", "paper")
        else:
            colours = ("red", "pink") if fault else ("ink", "blue")
            self._words(self.lanes[line.actor], line.text, *colours)
            self.canvas.rect(self.lanes[line.actor] - 4, self.y - 4, 8, 8, colours[0])
        self.y += 9

    def _arrow(self, line: Line, start: int, end: int) -> None:
        """A message between services is dashed. What a fault cut short has no head."""
        colour = {"message": "grey", "fault": "red"}.get(line.kind, "ink")
        self._words((start + end) // 2, line.text, colour, "pink" if colour == "red" else "paper")
        y, back = self.y + 5, -10 if end > start else 10
        if line.kind == "fault":
            end += 2 * back
            self.canvas.line(f"M{start} {y}H{end}m-5 -5l10 10m0 -10l-10 10", colour)
        else:
            self.canvas.line(f"M{start} {y}H{end}", colour, dashed=line.kind == "message")
            self.canvas.line(f"M{end + back} {y - 5}L{end} {y}l{back} 5", colour)
        self.y += 7

    def _words(self, x: int, text: str, ink: str, fill: str, least: int = 0) -> None:
        """Centred on `x`, or as near to it as the edges allow."""
        rows = textwrap.wrap(text, int((SPAN - 12) / LETTER)) or [""]
        width = max(int(max(map(len, rows)) * LETTER) + 12, least)
        left = min(max(x - width // 2, GUTTER), GUTTER + SPAN - width)
        self.canvas.rect(left, self.y, width, LEADING * len(rows) + 6, fill)
        for row in rows:
            self.y += LEADING
            self.canvas.text(left + width // 2, self.y - 1, row, ink)
        self.y += 6

    def _paragraph(self, text: str, colour: str) -> None:
        for row in textwrap.wrap(text, SPAN // 9):
            self.y += LEADING + 2
            self.canvas.text(WIDTH // 2, self.y - 6, row, colour, 'font-weight="600"')
        self.y += 10 if text else 0
