"""The lab's one reader of SQL, for every kind of database. Each text is read only once.

Most questions are answered from sqlglot's tokens, which any statement of either dialect has.
Only the question of which rows are locked needs its parser, and has a safe answer if that fails.
"""

import re
from functools import cached_property, lru_cache
from typing import ClassVar, Literal, NamedTuple

from sqlglot import TokenType, exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.errors import SqlglotError

Kind = Literal["read", "write", "begin", "commit", "rollback", "savepoint", "setting"]

RESHAPING = ("CREATE", "DROP", "ALTER")
CHANGING = ("INSERT", "UPDATE", "DELETE", "REPLACE", "MERGE", "TRUNCATE")
FIRST_WORDS: dict[Kind, tuple[str, ...]] = {
    "savepoint": ("SAVEPOINT", "RELEASE", "ROLLBACK TO"),
    "begin": ("BEGIN", "START"),
    "commit": ("COMMIT", "END"),
    "rollback": ("ROLLBACK", "ABORT"),
    "setting": ("SET", "RESET", "SHOW", "PRAGMA", "LISTEN", "UNLISTEN"),
    "write": (*CHANGING, *RESHAPING, "CALL", "DO", "REFRESH"),
}
DOING = {"INSERT": "inserting into", "UPDATE": "updating", "DELETE": "deleting from"}
LOCKING = re.compile(r"\bFOR ((?:NO KEY )?UPDATE|(?:KEY )?SHARE)\b(?:.*? (SKIP LOCKED|NOWAIT)\b)?")


class Sagalab(Postgres):
    """PostgreSQL's dialect, with SQLite's backticks."""

    class Tokenizer(Postgres.Tokenizer):
        IDENTIFIERS: ClassVar = ['"', "`"]
        COMMANDS: ClassVar = set()  # or all that follows SHOW, say, would be one token


class Token(NamedTuple):
    word: str  # in capitals, or nothing if it is quoted and so cannot be a keyword
    name: str  # without its quotes, or nothing if it cannot be a name
    depth: int  # in brackets
    source: str  # as it was written, after a space if anything parts it from the last one
    comments: list[str]


class Shape:
    """What can be told from a statement's text alone."""

    def __init__(self, sql: str) -> None:
        self.sql, self.tokens = sql, _tokens(sql)
        self.keywords = [each.word for each in self.tokens]
        self.verb_at = next(filter(self._is_a_change, range(len(self.tokens))), 0)
        self.verb = self._word(0)  # such as SELECT, INSERT or ROLLBACK TO
        if self.verb == "ROLLBACK" and "TO" in self.keywords:
            self.verb = "ROLLBACK TO"
        elif self.verb in ("WITH", "SELECT", "EXPLAIN") and self.verb_at:
            self.verb = self._word(self.verb_at)
        kinds = (kind for kind, words in FIRST_WORDS.items() if self.verb in words)
        self.kind: Kind = next(kinds, "read")
        self.writes, self.reshapes = self.kind == "write", self.verb in RESHAPING
        self.locking = " ".join(filter(None, self._clauses[0])) if self._clauses else ""
        self.takes_locks = self.writes or bool(self.locking)

    @cached_property
    def table(self) -> str:
        """The one that it writes to, or else the outermost that it reads."""
        if self.verb in CHANGING:
            at = self.verb_at + 1
            at += 2 * (self._word(at) == "OR")  # as in INSERT OR IGNORE
            while self._word(at) in ("INTO", "FROM", "TABLE", "ONLY"):
                at += 1
            return self._name(at)
        sources = [at + 1 for at, word in enumerate(self.keywords) if word == "FROM"]
        named = [at for at in sources if self._name(at)]
        return self._name(min(named, key=lambda at: self.tokens[at].depth)) if named else ""

    @cached_property
    def subject(self) -> str:
        """For the story: its table, or else the function that it calls."""
        calls = (self._name(at - 1) for at, word in enumerate(self.keywords) if word == "(" and at)
        return self.table or next(filter(None, calls), "the database")

    @cached_property
    def doing(self) -> str:
        """For the story: "updating stock"."""
        plain = "writing to" if self.writes else "locking" if self.locking else "reading"
        return f"{DOING.get(self.verb, plain)} {self.table}" if self.table else "its next statement"

    @cached_property
    def names(self) -> frozenset[str]:
        """Of all the tables, columns and functions that it may mean, in small letters."""
        return frozenset(each.name.lower() for each in self.tokens if each.name)

    @cached_property
    def only_in_subqueries(self) -> frozenset[str]:
        """The tables that it reads in brackets, and nowhere else."""
        sources = [at + 1 for at, word in enumerate(self.keywords[:-1]) if word in ("FROM", "JOIN")]
        inner = {self._name(at) for at in sources if self.tokens[at].depth}
        outer = {self._name(at) for at in sources if not self.tokens[at].depth}
        return frozenset(inner - outer - {self.table, ""})

    @property
    def savepoint(self) -> str:
        return [each.name for each in self.tokens if each.name][-1].lower()

    @property
    def locks_at_once(self) -> bool:
        """Of a BEGIN, on SQLite."""
        return self.says("IMMEDIATE") or self.says("EXCLUSIVE")

    def says(self, phrase: str) -> bool:
        """Whether these keywords stand in it, outside strings and comments."""
        return f" {phrase} " in f" {' '.join(self.keywords)} "

    @cached_property
    def locks_its_rows(self) -> bool:
        """It locks the rows that it returns, all of one table, and no others."""
        if self.verb != "SELECT" or len(self._clauses) != 1 or "UPDATE" not in self.locking:
            return False
        try:
            select, *more = Sagalab().parse(self.sql)
        except SqlglotError:
            return False
        if more or not isinstance(select, exp.Select):
            return False
        source, order = select.args.get("from_"), select.args.get("order")
        tables, inner = select.find_all(exp.Table), select.find_all(exp.Subquery, exp.Exists)
        return (
            bool(source and isinstance(source.this, exp.Table))
            and not any(map(select.args.get, ("joins", "distinct", "group")))
            and not any(each.this.is_int for each in (order.expressions if order else ()))
            and [each.name for each in tables if not isinstance(each.parent, exp.Lock)].count(
                self.table
            )
            == 1
            and not any(Shape(each.sql(Sagalab)).locking for each in inner)
        )

    @cached_property
    def _clauses(self) -> list[tuple[str, str]]:
        """SQLite has no locking reads, so `memory/dialect.py` writes the clause as a comment."""
        comments = [" ".join(each.split()) for token in self.tokens for each in token.comments]
        hidden = [each for each in comments if each.startswith("FOR ")]
        return [
            found for text in (" ".join(self.keywords), *hidden) for found in LOCKING.findall(text)
        ]

    def _is_a_change(self, at: int) -> bool:
        """Such a verb starts a statement or follows a bracket, unlike that of FOR UPDATE."""
        starts = at == 0 or self._word(at - 1) in ("(", ")", ";", "ANALYZE")
        if not starts or self._word(at) not in CHANGING:
            return False
        if self._word(at) == "UPDATE":
            return "SET" in self.keywords[at:]
        return at == 0 or self._word(at + 1) in ("INTO", "FROM", "OR")

    def _word(self, at: int) -> str:
        return self.keywords[at] if at < len(self.keywords) else ""

    def _name(self, at: int) -> str:
        """Without its schema."""
        while self._word(at + 1) == "." or self._word(at) == "[":
            at += 1 if self._word(at) == "[" else 2
        return self.tokens[at].name if at < len(self.tokens) else ""


@lru_cache(maxsize=10_000)
def shape_of(sql: str) -> Shape:
    return Shape(sql)


def _tokens(sql: str) -> list[Token]:
    try:
        found = Sagalab().tokenize(sql)
    except SqlglotError:  # such as a string with no end, which the database will refuse
        return []
    tokens, depth, end = [], 0, -1
    for each in found:
        source = sql[each.start : each.end + 1]
        is_bare = source[0] not in "'\"`$" and source[-1] != "'"
        is_name = each.token_type is TokenType.IDENTIFIER or source.isidentifier()
        depth -= each.token_type is TokenType.R_PAREN
        word, name = each.text.upper() * is_bare, each.text * is_name
        tokens.append(
            Token(word, name, depth, " " * (each.start > end + 1) + source, each.comments)
        )
        depth += each.token_type is TokenType.L_PAREN
        end = each.end
    return tokens
