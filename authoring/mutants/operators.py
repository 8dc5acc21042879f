"""The mistakes. Each operator looks at one node, and offers other code to stand in its place."""

import ast
from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

READ_THEN_WRITE = """
from sqlalchemy import select, tuple_

def changed(session, statement):
    model = statement.entity_description["entity"]
    key = [getattr(model, column.name) for column in model.__table__.primary_key]
    found = session.execute(select(*key).where(statement.whereclause)).all()
    blind = statement.where()
    blind._where_criteria = ()
    blind = blind.where(tuple_(*key).in_(found)).execution_options(synchronize_session=False)
    return bool(found and session.execute(blind))
"""
READ_THEN_INSERT = """
from steps import database

def insert_new(session, model, **values):
    key = {column.name: values[column.name] for column in model.__table__.primary_key}
    absent = session.get(model, key) is None
    if absent:
        database.insert_new(session, model, **values)
    return absent
"""


class Change(NamedTuple):
    what: str
    new: ast.AST | list[ast.stmt]
    helpers: str = ""  # definitions that the new code needs


def changes(node: ast.AST, following: ast.stmt | None) -> Iterator[Change]:
    """`following` is the next statement of the same block. A swap replaces that one too."""
    yield from _drop_a_guard(node)
    yield from _drop_a_statement(node)
    yield from _split_a_transaction(node)
    yield from _change_a_key(node)
    if isinstance(node, ast.Call):
        yield from _weaken_a_query(node)
        yield from _read_then_write(node)
    if isinstance(node, ast.stmt) and following and _can_swap(node, following):
        yield Change(f"swap `{brief(node)}` with the next", [following, node])


def brief(node: ast.AST) -> str:
    return ast.unparse(node).partition("\n")[0].rstrip(":")[:48].rstrip()


def _drop_a_guard(node: ast.AST) -> Iterator[Change]:
    """The condition still runs, so where it writes, this ignores its result."""
    if isinstance(node, ast.If):
        yield Change(f"take `{brief(node.test)}` for true", [ast.Expr(node.test), *node.body])
        yield Change(f"take `{brief(node.test)}` for false", [ast.Expr(node.test), *node.orelse])


def _drop_a_statement(node: ast.AST) -> Iterator[Change]:
    if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign) and _acts(node):
        yield Change(f"drop `{brief(node)}`", ast.Pass())


def _split_a_transaction(node: ast.AST) -> Iterator[Change]:
    if isinstance(node, ast.With) and ".begin()" in ast.unparse(node.items[0]):
        for cut in range(1, len(node.body)):
            halves: list[ast.stmt] = [
                ast.With(node.items, half, lineno=0) for half in (node.body[:cut], node.body[cut:])
            ]
            yield Change(f"commit before `{brief(node.body[cut])}`", halves)


def _change_a_key(node: ast.AST) -> Iterator[Change]:
    if isinstance(node, ast.JoinedStr) and " " not in (text := ast.unparse(node)):
        constant = [each for each in node.values if isinstance(each, ast.Constant)]
        yield Change(f"widen the key {text}", ast.JoinedStr([*constant]))
        fresh = ast.parse(f"{text} + uuid4().hex", mode="eval").body
        yield Change(f"narrow the key {text}", fresh, "from uuid import uuid4")


def _weaken_a_query(call: ast.Call) -> Iterator[Change]:
    method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    if method == "with_for_update" and isinstance(call.func, ast.Attribute):
        yield Change("drop the lock", call.func.value)
    for argument in call.args if method == "where" else ():
        weaker = ast.Call(call.func, [a for a in call.args if a is not argument], call.keywords)
        yield Change(f"drop the condition `{brief(argument)}`", weaker)
    for keyword in call.keywords:
        if method in ("filter_by", "values") or keyword.arg in ("with_for_update", "key"):
            weaker = copy(call)
            weaker.keywords = [each for each in call.keywords if each is not keyword]
            if weaker.keywords or method != "values":
                yield Change(f"drop `{brief(keyword)}`", weaker)


def _read_then_write(call: ast.Call) -> Iterator[Change]:
    helper = {"changed": READ_THEN_WRITE, "insert_new": READ_THEN_INSERT}
    if (name := ast.unparse(call.func)) in helper:
        renamed = ast.Call(ast.Name(f"naive_{name}"), call.args, call.keywords)
        helpers = helper[name].replace(f"def {name}(", f"def naive_{name}(")
        yield Change(f"make `{name}` read and then write", renamed, helpers)


def _acts(node: ast.stmt) -> bool:
    """Whether it does more than name a value or write to the log."""
    match node:
        case ast.Expr(ast.Call()):
            return not ast.unparse(node).startswith(("log.", "alerts."))
        case ast.Assign(targets=[target]) | ast.AugAssign(target=target):
            return any(isinstance(each, ast.Attribute) for each in ast.walk(target))
    return isinstance(node, ast.With)


def _can_swap(first: ast.stmt, second: ast.stmt) -> bool:
    """Two assignments in one transaction reach the database together, in either order."""
    calls = all(isinstance(each, ast.Expr | ast.With) and _acts(each) for each in (first, second))
    bound = _names(first, ast.Store) - _names(second, ast.Store)
    return calls and bound.isdisjoint(_names(second, ast.Load))


def _names(node: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}
