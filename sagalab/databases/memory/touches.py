"""Which rows a statement touches, and so which locks it claims."""

from contextlib import suppress
from functools import partial
from typing import Any

from sagalab.databases.memory.locks import Claim
from sagalab.databases.memory.schema import SEQUENCES, Schema
from sagalab.databases.memory.scratch import ERRORS, Functions, Scratch
from sagalab.databases.memory.statements import Statement
from sagalab.databases.memory.versions import Row, Version


class Watched(Scratch):
    """Notes each row that a statement touches, even one that it leaves as it was."""

    def __init__(self, schema: Schema, functions: Functions) -> None:
        super().__init__(schema, functions)
        self.touched: list[tuple[Any, ...]] = []
        self.file.create_function("lab_touch", -1, partial(_append, self.touched))
        for table in schema.columns.keys() - {SEQUENCES}:
            self._watch(table, "BEFORE INSERT", attempted="NEW")
            self._watch(table, "AFTER INSERT", inserted="NEW")
            self._watch(table, "BEFORE UPDATE", was="OLD", updated="NEW")
            self._watch(table, "BEFORE DELETE", deleted="OLD")

    def claim(self, version: Version, statement: Statement, now: float) -> Claim:
        schema, shape, claim = version.schema, statement.shape, Claim(version.schema)
        if shape.reshapes:
            return claim.tables(schema.columns)
        self.load(version)
        self.touched.clear()
        self.locked = []
        with self.acting(statement), suppress(*ERRORS):
            self.execute(statement, now)
        self._claim_touched(claim, locks_on_conflict=shape.says("DO UPDATE"))
        if shape.locks_its_rows and shape.table in schema.columns:
            claim.attempt(shape.table, {})
            for row in self.locked:
                claim.change(shape.table, row, row if "NO KEY" in shape.locking else None)
        elif shape.locking:
            named = [table for table in schema.columns if table.lower() in shape.names]
            claim.tables(named or schema.columns)
        if shape.writes and not self.active:
            self.version = self.dump(schema)
        return claim

    def _claim_touched(self, claim: Claim, locks_on_conflict: bool) -> None:
        was: Row = {}
        for table, what, *cells in self.touched:
            row = dict(zip(claim.schema.columns[table], cells, strict=True))
            if what == "attempted":
                claim.attempt(table, row)
                if locks_on_conflict:  # PostgreSQL locks that row even if the WHERE then fails
                    claim.reserve(table, row)
            elif what == "was":
                was = row
            else:
                old = {"inserted": None, "updated": was, "deleted": row}[what]
                claim.change(table, old, None if what == "deleted" else row)

    def _watch(self, table: str, event: str, **rows: str) -> None:
        calls = "".join(
            f"SELECT lab_touch('{table}', '{what}', {self._cells(table, row)});"
            for what, row in rows.items()
        )
        self.file.execute(
            f'CREATE TEMP TRIGGER "{table} {event}" {event} ON "{table}" BEGIN {calls} END'
        )

    def _cells(self, table: str, row: str) -> str:
        return ", ".join(f'{row}."{name}"' for name in self.version.schema.columns[table])


def _append(touched: list[tuple[Any, ...]], *cells: Any) -> None:
    touched.append(cells)
