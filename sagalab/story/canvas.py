"""The shapes of a diagram, in colours that follow the reader's light or dark theme."""

from html import escape

WIDTH, LEADING = 480, 20
LETTER = 8.4  # a generous width, since the reader's font is unknown
FONT = "-apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
COLOURS = {  # light, then dark
    "paper": ("#ffffff", "#1d1c27"),
    "ink": ("#1f2328", "#ecebf4"),
    "grey": ("#59636e", "#a9a8bb"),
    "rule": ("#c4ccd4", "#4a495c"),
    "mist": ("#f0f2f5", "#2d2c3a"),
    "blue": ("#e6eeff", "#2b2852"),
    "red": ("#b42318", "#ff9398"),
    "pink": ("#ffebe8", "#451d22"),
}


class Canvas:
    def __init__(self) -> None:
        self._parts: list[str] = []

    def rect(self, x: int, y: int, width: int, height: int, colour: str) -> None:
        place = f'x="{x}" y="{y}" width="{width}" height="{height}"'
        self._parts.append(f'<rect {place} rx="5" {_paint("fill", colour)}/>')

    def text(self, x: int, y: int, text: str, colour: str, font: str = "") -> None:
        attributes = f'x="{x}" y="{y}" {_paint("fill", colour)} {font}'.strip()
        self._parts.append(f"<text {attributes}>{escape(text)}</text>")

    def line(self, path: str, colour: str, dashed: bool = False, behind: bool = False) -> None:
        dashes = ' stroke-dasharray="6 4"' if dashed else ""
        shape = f'<path d="{path}" fill="none" {_paint("stroke", colour)}{dashes}/>'
        self._parts.insert(0 if behind else len(self._parts), shape)

    def svg(self, title: str, height: int) -> str:
        size = f'width="{WIDTH}" height="{height}"'
        head = (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {height}" '
            f'role="img" font-family="{FONT}" font-size="16" text-anchor="middle" '
            'stroke-width="2" style="color-scheme:light dark">'
        )
        paper = f'<rect {size} rx="8" {_paint("fill", "paper")}/>'
        return "\n".join([head, f"<title>{escape(title)}</title>", paper, *self._parts, "</svg>\n"])


def _paint(part: str, colour: str) -> str:
    """A viewer that does not know `light-dark` ignores the style, and uses the light colour."""
    light, dark = COLOURS[colour]
    return f'{part}="{light}" style="{part}:light-dark({light},{dark})"'
