"""PostgreSQL's own `now()`, taken from the app's clock.

A statement gets the time as a literal. Defaults and functions call `sagalab.now()` for as long as
the search lasts. That reads a sequence, which every transaction sees at once.
"""

import re
import time
from datetime import UTC, datetime
from functools import lru_cache

from sagalab.databases.real.postgres_copy import USERS, Query
from sagalab.databases.sql import QUOTED
from sagalab.runtime.watch import Watch

NOW = re.compile(
    rf"{QUOTED}|(?<![\w.])(?:pg_catalog\.)?(?:(now|(?:transaction|statement|clock)_timestamp)\(\)"
    r"|(current_timestamp|current_date|current_time|localtimestamp|localtime)\b(?:\(\d\))?)",
    re.I,
)
OTHER_WAYS = re.compile(r"'(now|today|tomorrow|yesterday)'|\btimeofday\(|\bage\([^,()]*\)", re.I)
TYPES = {
    "current_date": "date",
    "current_time": "timetz",
    "localtimestamp": "timestamp",
    "localtime": "time",
}
# If the search is killed, its connection goes, and the function gives the real time again.
INSTALL = """
    CREATE SCHEMA IF NOT EXISTS sagalab;
    CREATE SEQUENCE IF NOT EXISTS sagalab.clock;
    CREATE OR REPLACE FUNCTION sagalab.now() RETURNS timestamptz STABLE LANGUAGE sql AS $$
        SELECT coalesce((
            SELECT timestamptz 'epoch' + last_value * interval '1 microsecond'
            FROM sagalab.clock, pg_stat_get_activity({pid})
        ), now())
    $$;
    GRANT USAGE ON SCHEMA sagalab TO PUBLIC;
    GRANT SELECT ON sagalab.clock TO PUBLIC
"""
DEFAULTS = f"""
    SELECT format('ALTER TABLE ONLY %I.%I ALTER %I SET DEFAULT %s',
                  nspname, relname, attname, pg_get_expr(adbin, adrelid))
    FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    JOIN pg_class c ON c.oid = adrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE attgenerated = '' AND {USERS}
"""
FUNCTIONS = f"""
    SELECT pg_get_functiondef(c.oid) FROM pg_proc c JOIN pg_namespace n ON n.oid = pronamespace
    WHERE prokind IN ('f', 'p') AND {USERS}
"""
THE_REST = f"""
    SELECT 'the view ' || relname, pg_get_viewdef(c.oid) FROM pg_class c
    JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('v', 'm') AND {USERS}
    UNION ALL
    SELECT 'the constraint ' || conname, pg_get_constraintdef(c.oid) FROM pg_constraint c
    JOIN pg_namespace n ON n.oid = connamespace WHERE contype = 'c' AND {USERS}
"""
DISAGREES = "SQL's now() in {}, which gives the real time and does not agree with the app's clock"


class Clock:
    def __init__(self, query: Query, watch: Watch) -> None:
        self.query, self.watch, self.shown = query, watch, 0.0
        definitions = [sql for (sql,) in query(DEFAULTS) + query(FUNCTIONS)]
        self.originals = [sql for sql in definitions if _reads_the_time(sql)]
        for name, sql in query(THE_REST):
            if _reads_the_time(sql):
                watch.cannot_see(DISAGREES.format(name))
        if any(map(OTHER_WAYS.search, definitions)):
            watch.cannot_see(DISAGREES.format("a default or a function"))
        if self.originals:
            self._install()

    def rewrite(self, sql: str) -> str:
        now = time.time()
        if self.originals and now != self.shown:
            self.shown = now
            self.query("SELECT setval('sagalab.clock', %s)", round(now * 1e6))
        if OTHER_WAYS.search(sql):
            self.watch.cannot_see(DISAGREES.format("a statement"))
        if not _reads_the_time(sql):
            return sql
        return _with_time(sql, f"CAST('{datetime.now(UTC).isoformat()}' AS timestamptz)")

    def remove(self) -> None:
        if self.originals:
            self.query(";".join([*self.originals, "DROP SCHEMA sagalab CASCADE"]))

    def _install(self) -> None:
        pid = self.query("SELECT pg_backend_pid()")[0][0]
        changed = [_with_time(sql, "sagalab.now()") for sql in self.originals]
        self.originals = [sql.replace("sagalab.now()", "now()") for sql in self.originals]
        try:
            self.query(";".join([INSTALL.format(pid=pid), *changed]))
        except Exception as error:  # of either driver
            self.originals = []
            cause = str(error).partition("\n")[0]
            self.watch.cannot_see(f"{DISAGREES.format('defaults and functions')} ({cause})")


@lru_cache(maxsize=4096)
def _reads_the_time(sql: str) -> bool:
    """That includes what a search that was killed has left behind."""
    return "sagalab.now()" in sql or _with_time(sql, "") != sql


def _with_time(sql: str, moment: str) -> str:
    def instead(found: re.Match[str]) -> str:
        if not (name := (found[1] or found[2] or "").lower()):
            return found[0]
        return f"CAST({moment} AS {TYPES[name]})" if name in TYPES else moment

    return NOW.sub(instead, sql)
