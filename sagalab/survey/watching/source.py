"""Reading the source: whose code a frame runs, and what a call looks like where it is made."""

import ast
import linecache
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice, pairwise, takewhile
from pathlib import Path
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any, NamedTuple

from sagalab.runtime import frames

RUNNERS = ("_pytest.", "pluggy.", "unittest.case")
TEST_FILE = re.compile(
    r"(^|/)((tests?|testing|test_?utils|fakes|mocks|stubs|factories|conftest)(/|\.py$)"
    r"|tests?_[^/]*$|\w*_tests?\.py$)"
)
CHATTER = re.compile(r"(?i)^print$|(^|[._])log(ger|ging)?\.\w+$|\.retry$")
LOOK_UP = re.compile(r"(^|\.)(get|filter|exclude|first|all|one|count|exists|now|str|int|len|set)$")
TEST_MODE = re.compile(r"(?i)test|eager|locmem|debug|celery")

collected: set[str] = set()  # the files in which pytest has found tests, whatever their names


class CallSite(NamedTuple):
    function: str  # "gateway.charge"
    arguments: tuple[str, ...]  # those given by position


def of_the_test() -> frames.Frames:
    """The stack from the test function or fixture inwards."""
    stack = walk_stack(sys._getframe(1))
    return list(takewhile(lambda each: not module(each[0]).startswith(RUNNERS), stack))[::-1]


def here() -> str:
    return frames.place(of_the_test())


def module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def caller(*skipped: str) -> FrameType:
    """The innermost frame outside the lab and the given modules."""
    skipped = ("sagalab.", *skipped)
    stack = (frame for frame, _ in walk_stack(sys._getframe(1)))
    return next(
        frame
        for frame in stack
        if not module(frame).startswith(skipped) and frame.f_code.co_filename != "<string>"
    )


def outermost() -> FrameType | None:
    """The test function or fixture that is running."""
    return next((frame for frame, _ in frames.of_the_app(of_the_test())), None)


def call_from_the_test() -> FrameType | None:
    """What the test function is calling. Two things that share it belong to one request."""
    stack = [frame for frame, _ in of_the_test()]
    not_the_tests = (*frames.LIBRARIES, frames.LAB)
    for frame, called in pairwise(stack):
        if not frame.f_code.co_filename.startswith(not_the_tests):
            return called
    return None


def is_test_file(file: str) -> bool:
    return file in collected or _is_named_as_a_tests(file)


@cache
def _is_named_as_a_tests(file: str) -> bool:
    path = Path(file)
    if "site-packages" in file or file.startswith(frames.LIBRARIES):
        return False
    inside = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else Path(path.name)
    return bool(TEST_FILE.search(inside.as_posix()))


def call_site(frame: FrameType) -> CallSite | None:
    return _call_site(frame.f_code, frame.f_code.co_filename, frame.f_lasti)


@cache
def _call_site(code: CodeType, file: str, instruction: int) -> CallSite | None:
    _, line, _, column = next(islice(code.co_positions(), instruction // 2, None))
    return _calls(file).get((line, column))


@cache
def _calls(file: str) -> dict[tuple[int | None, int | None], CallSite]:
    """By where each ends, since the calls of a chain all begin in one place."""
    return {
        (node.end_lineno, node.end_col_offset): CallSite(
            _dotted(node.func), tuple(map(ast.unparse, node.args))
        )
        for node in ast.walk(_tree(file))
        if isinstance(node, ast.Call)
    }


@lru_cache(maxsize=8)
def _tree(file: str) -> ast.AST:
    with suppress(SyntaxError, ValueError):
        return ast.parse("".join(linecache.getlines(file)))
    return ast.Module([], [])


def _dotted(node: ast.expr) -> str:
    """`client(key).orders.create` becomes `client.orders.create`."""
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}".removeprefix(".").removeprefix("self.")
    if isinstance(node, ast.Call):
        return _dotted(node.func)
    return node.id if isinstance(node, ast.Name) else ""


@cache
def waits_outside_tests(file: str, line: int) -> bool:
    """As in `if settings.TESTING: send() else: on_commit(send)`, of which this line is part."""
    around = [
        node
        for node in ast.walk(_tree(file))
        if isinstance(node, ast.FunctionDef) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    if not (around and "on_commit" in ast.unparse(around[-1])):
        return False
    return any(
        TEST_MODE.search(ast.unparse(node.test))
        and (node.lineno <= line <= (node.end_lineno or 0) or "on_commit" in ast.unparse(node))
        for node in ast.walk(around[-1])
        if isinstance(node, ast.If | ast.IfExp)
    )


@cache
def working_lines(code: CodeType) -> frozenset[int]:
    """The function's lines that may change something. Errors, logs and look-ups do not count."""
    for node in ast.walk(_tree(code.co_filename)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min(each.lineno for each in [node, *node.decorator_list])
            if (node.name, first) == (code.co_name, code.co_firstlineno):
                own = {name for each in _statements(node) for name in _new_collections(each)}
                return frozenset(each.lineno for each in _statements(node) if _works(each, own))
    return frozenset()


def _statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Expr | ast.Assign | ast.AugAssign | ast.Return):
            yield child
        elif not isinstance(child, ast.ExceptHandler | ast.FunctionDef | ast.ClassDef | ast.expr):
            yield from _statements(child)


def _new_collections(statement: Any) -> list[str]:
    is_new = isinstance(statement.value, ast.List | ast.Dict | ast.Set)
    targets = getattr(statement, "targets", ()) if is_new else ()
    return [each.id for each in targets if isinstance(each, ast.Name)]


def _works(statement: Any, own: set[str]) -> bool:
    value = statement.value
    if isinstance(value, ast.Call):
        name = _dotted(value.func)
        is_look_up = not isinstance(statement, ast.Expr) and LOOK_UP.search(name)
        if not (is_look_up or CHATTER.search(name) or name.partition(".")[0] in own):
            return True
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    return any(isinstance(each, ast.Attribute) for each in targets)
