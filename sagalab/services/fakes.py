"""How much a fake holds. If that differs at the start of two runs, `given` does not reset it.

Texts and ids are left out, because a factory in `given` may well make new ones each time.
"""

from contextlib import suppress
from typing import Any
from unittest.mock import NonCallableMock

DEPTH = 3


def size_of(fake: Any) -> list[object]:
    fake = getattr(fake, "__self__", fake)
    if isinstance(fake, NonCallableMock):
        return [f"{len(fake.mock_calls)} calls"]
    held = {"itself": fake, **getattr(fake, "__dict__", {})}
    for number, cell in enumerate(getattr(fake, "__closure__", None) or ()):
        with suppress(ValueError):  # not assigned yet
            held[fake.__code__.co_freevars[number]] = cell.cell_contents
    sizes = {name: _size(value, DEPTH) for name, value in held.items()}
    return [f"{name}: {size}" for name, size in sizes.items() if size is not None]


def _size(value: Any, depth: int) -> object:
    if isinstance(value, int):
        return value
    if isinstance(value, dict) and value and depth:
        return [_size(each, depth - 1) for each in value.values()]
    return f"{len(value)} items" if isinstance(value, dict | list | set) else None
