"""A lesson's mutants: one mistake each, in a line that its solution adds to the starter."""

import ast
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from authoring.answers import functions
from authoring.mutants.operators import changes
from workshop.course.catalogue import Answer, Edit, Lesson
from workshop.course.stages import Stage


def mutants(lesson: Lesson) -> list[Answer]:
    made, seen = [], Counter[str]()
    for path in lesson.files:
        old, new = (Stage(lesson, name).source(path) for name in ("before", "after"))
        if not new:
            continue
        text = new.read_text("utf-8")
        added = _added_lines(old.read_text("utf-8") if old else "", text)
        for _, function in functions(ast.parse(text)):
            for what, source in _mutations(function, function, added):
                name = f"{function.name}: {what}"
                seen[name] += 1
                again = f" ({seen[name]})" if seen[name] > 1 else ""
                made.append(Answer(name + again, (Edit(path, None, source),)))
    return made


def _added_lines(old: str, new: str) -> set[int]:
    was, now = ([line.strip() for line in text.splitlines()] for text in (old, new))
    blocks = SequenceMatcher(None, was, now, autojunk=False).get_opcodes()
    return {n + 1 for tag, _, _, start, end in blocks if tag != "equal" for n in range(start, end)}


def _mutations(
    function: ast.FunctionDef, parent: ast.AST, added: set[int]
) -> Iterator[tuple[str, str]]:
    """Each change is made in place, written out as the function's source, and taken back."""
    for field, value in list(ast.iter_fields(parent)):
        siblings = value if isinstance(value, list) else [value]
        for index, node in enumerate(siblings):
            if not isinstance(node, ast.AST):
                continue
            lines = range(getattr(node, "lineno", 1), getattr(node, "end_lineno", 0) + 1)
            rest = siblings[index + 1 :]
            following = rest[0] if rest and isinstance(rest[0], ast.stmt) else None
            for change in () if added.isdisjoint(lines) else changes(node, following):
                new = change.new if isinstance(change.new, list) else [change.new]
                edited = [*siblings[:index], *new, *(each for each in rest if each not in new)]
                setattr(parent, field, edited if isinstance(value, list) else change.new)
                source = ast.unparse(function)
                setattr(parent, field, value)
                yield change.what, f"{source}\n{change.helpers}"
            yield from _mutations(function, node, added)
