"""Finding the app's own lines in a stack that is mostly the lab's and the libraries'."""

import sys
import sysconfig
from collections.abc import Iterator
from inspect import CO_GENERATOR
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack, walk_tb
from types import FrameType

Frames = list[tuple[FrameType, int]]  # outermost first, each with its line

LAB = str(Path(__file__).parents[1] / "_")[:-1]
LIBRARIES = ("<", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
# Further out than these, the stack is no longer this process's.
STARTERS = ("sagalab.scheduler.loop", "sagalab.scheduler.simulation")


def of_this_process() -> Frames:
    stack = walk_stack(sys._getframe())
    inside = takewhile(lambda each: each[0].f_globals.get("__name__") not in STARTERS, stack)
    return list(inside)[::-1]


def of_error(error: BaseException) -> Frames:
    return list(walk_tb(error.__traceback__))


def of_the_app(frames: Frames) -> Frames:
    """If the app is itself installed as a library, then all that is not the lab's."""
    not_ours = [each for each in frames if not _is_hidden(each[0])]
    return [each for each in not_ours if not _in_a_library(each[0])] or not_ours


def place(frames: Frames) -> str:
    """The app's innermost file and line, such as `billing/tasks.py:12`."""
    for frame, line in _innermost_first(of_the_app(frames)):
        return file_and_line(frame.f_code.co_filename, line)
    return ""


def _is_hidden(frame: FrameType) -> bool:
    """A test's helper can hide its frame in the way that pytest knows."""
    code = frame.f_code
    return code.co_filename.startswith(LAB) or "__tracebackhide__" in code.co_varnames


def file_and_line(name: str, line: int) -> str:
    file = Path(name)
    return f"{file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file}:{line}"


def _in_a_library(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file.startswith(LIBRARIES) or "site-packages" in file


def _innermost_first(frames: Frames) -> Iterator[tuple[FrameType, int]]:
    """The line with the `with` says more than the one inside a context manager."""
    for frame, line in reversed(frames):
        is_managed = frame.f_back and frame.f_back.f_globals.get("__name__") == "contextlib"
        if not (is_managed and frame.f_code.co_flags & CO_GENERATOR):
            yield frame, line
    yield from reversed(frames)
