"""A PostgreSQL database's rows and sequences, kept in temporary tables and put back on request."""

from collections.abc import Callable
from typing import Any

from sagalab.runtime.watch import Watch

Query = Callable[..., list[Any]]

# Neither the server's own nor an extension's, such as PostGIS's `spatial_ref_sys`.
USERS = """
    n.nspname NOT IN ('information_schema', 'sagalab') AND n.nspname !~ '^pg_'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e')
"""
RELATIONS = f"""
    SELECT c.oid::bigint, format('%%I.%%I', nspname, relname) FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = %s AND {USERS} ORDER BY 1
"""
COLUMNS = """
    SELECT attrelid::bigint, string_agg(quote_ident(attname), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = ANY(%s::oid[]) AND attnum > 0
    AND NOT attisdropped AND attgenerated = '' GROUP BY 1
"""
TRIGGERS = """
    SELECT tgrelid::regclass::text, quote_ident(tgname) FROM pg_trigger
    WHERE NOT tgisinternal AND tgenabled = 'O' AND tgrelid = ANY(%s::oid[])
"""


class Copy:
    def __init__(self, query: Query, watch: Watch) -> None:
        self.query, self.watch = query, watch
        self.tables: dict[int, str] = dict(query(RELATIONS, "r"))
        self.columns: dict[int, str] = dict(query(COLUMNS, list(self.tables)))
        self.triggers = query(TRIGGERS, list(self.tables))
        self.sequences = [
            (oid, *query(f"SELECT last_value, is_called FROM {name}")[0])
            for oid, name in query(RELATIONS, "S")
        ]
        self.marks = self._marks()
        self.filled = [oid for oid, (rows, _) in self.marks.items() if rows]
        for oid in self.filled:
            query(f"CREATE TEMP TABLE sagalab_{oid} AS SELECT * FROM ONLY {self.tables[oid]}")
        if query(RELATIONS, "m"):
            watch.cannot_see("a materialized view, which is not put back", "materialized-view")

    def restore(self) -> None:
        if dict(self.query(RELATIONS, "r")) != self.tables:
            self.watch.stop("A table was made or dropped. Make the schema before `explore`.")
        marks = self._marks()
        if changed := [self.tables[oid] for oid in marks if marks[oid] != self.marks[oid]]:
            self.query(";".join(self._refill(changed)))  # sent together, they are one transaction
            self.marks = self._marks()
        if self.sequences:
            rows = ", ".join(f"({oid}, {value}, {used})" for oid, value, used in self.sequences)
            self.query(f"SELECT setval(s::oid, v, used) FROM (VALUES {rows}) AS t (s, v, used)")

    def _refill(self, changed: list[str]) -> list[str]:
        """TRUNCATE, and not DELETE, so that rows come back in the same order every time."""
        inserts = ", ".join(
            f"t{oid} AS (INSERT INTO {self.tables[oid]} ({self.columns[oid]}) "
            f"OVERRIDING SYSTEM VALUE SELECT {self.columns[oid]} FROM pg_temp.sagalab_{oid} "
            f"WHERE NOT EXISTS (SELECT FROM ONLY {self.tables[oid]}))"
            for oid in self.filled
        )
        return [
            "SET CONSTRAINTS ALL IMMEDIATE",
            *(f"ALTER TABLE {table} DISABLE TRIGGER {name}" for table, name in self.triggers),
            f"TRUNCATE {', '.join(changed)} CASCADE",
            f"WITH {inserts} SELECT" if inserts else "",  # foreign keys are checked at its end
            *(f"ALTER TABLE {table} ENABLE TRIGGER {name}" for table, name in self.triggers),
        ]

    def _marks(self) -> dict[int, tuple[int, int]]:
        """Each table's number of rows and newest transaction. Any change moves one of them."""
        each = [
            f"SELECT {oid}, count(*), max(xmin::text::bigint) FROM ONLY {name}"
            for oid, name in self.tables.items()
        ]
        found = self.query(" UNION ALL ".join(each)) if each else []
        return {oid: (rows, newest) for oid, rows, newest in found}
