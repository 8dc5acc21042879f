"""PostgreSQL's own `now()`, taken from the app's clock.

A statement gets the time as a literal. Defaults and functions call `sagalab.now()` for as long as
the search lasts. That reads a sequence, which every transaction sees at once.

The original definitions are stored in the database. A second connection waits for the search's own
to close, and then puts them back. That wait is inside the server, so it outlives `kill -9`.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from threading import Thread

from sagalab.databases.real.postgres_copy import USERS, Query
from sagalab.databases.wording import QUOTED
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
PATIENCE_S = 10
LOCK = "hashtext('sagalab')"  # held for as long as the search's own connection is open
INSTALL = """
    CREATE SCHEMA sagalab;
    CREATE SEQUENCE sagalab.clock;
    CREATE FUNCTION sagalab.now() RETURNS timestamptz STABLE LANGUAGE sql AS $$
        SELECT timestamptz 'epoch' + last_value * interval '1 microsecond' FROM sagalab.clock
    $$;
    CREATE TABLE sagalab.originals (definition text);
    GRANT USAGE ON SCHEMA sagalab TO PUBLIC;
    GRANT SELECT ON sagalab.clock TO PUBLIC
"""
PUT_BACK = f"""
    DO $$ DECLARE original text; BEGIN
        PERFORM pg_advisory_xact_lock({LOCK});
        IF EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('sagalab', 'originals'))
        THEN
            FOR original IN SELECT definition FROM sagalab.originals LOOP
                EXECUTE original;
            END LOOP;
            EXECUTE 'DROP SCHEMA sagalab CASCADE';
        END IF;
    END $$
"""
# Whatever the database's defaults are, the wait must not time out or notice that its client left.
PATIENT = """
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN
    ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'client_connection_check_interval')
    UNION ALL SELECT set_config('default_transaction_isolation', 'read committed', false)
    UNION ALL SELECT set_config('client_min_messages', 'error', false)
"""
IS_WAITING = "SELECT 1 FROM pg_locks WHERE pid = %s AND NOT granted"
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
        self.query, self.watch, self.shown = query, watch, 0
        self._keeper: Thread | None = None
        query(f"SELECT pg_advisory_lock({LOCK}); {PUT_BACK}")
        definitions = [sql for (sql,) in query(DEFAULTS) + query(FUNCTIONS)]
        self.originals = [sql for sql in definitions if _reads_the_time(sql)]
        for name, sql in query(THE_REST):
            if _reads_the_time(sql):
                self._disagrees(name)
        if any(map(OTHER_WAYS.search, definitions)):
            self._disagrees("a default or a function")

    def rewrite(self, sql: str) -> str:
        if self.originals and (now := _microseconds()) != self.shown:
            self.shown = now
            self.query("SELECT setval('sagalab.clock', %s)", now)
        if OTHER_WAYS.search(sql):
            self._disagrees("a statement")
        if not _reads_the_time(sql):
            return sql
        return _with_time(sql, f"CAST('{datetime.now(UTC).isoformat()}' AS timestamptz)")

    def install(self, keeper: Query, close_keeper: Callable[[], None]) -> None:
        """`keeper` is a second connection. It is left waiting to put the originals back."""
        keeper(PATIENT)
        pid = keeper("SELECT pg_backend_pid()")[0][0]

        def keep() -> None:
            with suppress(Exception):  # if the server has stopped, the next search does it
                keeper(PUT_BACK)
            close_keeper()

        self._keeper = Thread(target=keep, daemon=True, name="sagalab keeper")
        self._keeper.start()
        while self._keeper.is_alive() and not self.query(IS_WAITING, pid):
            self._keeper.join(0.002)
        try:
            self.query(f"BEGIN; {INSTALL}")
            self.query("INSERT INTO sagalab.originals SELECT unnest(%s::text[])", self.originals)
            changed = [_with_time(sql, "sagalab.now()") for sql in self.originals]
            self.query(";".join([*changed, "COMMIT"]))
        except Exception as error:  # of either driver
            self.query("ROLLBACK")
            self.originals = []
            cause = str(error).partition("\n")[0]
            self._disagrees(f"defaults and functions ({cause})")

    def wait_until_put_back(self) -> None:
        """The search's own connection has been closed."""
        if self._keeper:
            self._keeper.join(PATIENCE_S)

    def _disagrees(self, place: str) -> None:
        self.watch.cannot_see(DISAGREES.format(place), "sql-clock")


def _microseconds() -> int:
    """Rounded as the app's `datetime.now()` is, so that no row seems to come from the future."""
    return (datetime.now(UTC) - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)


@lru_cache(maxsize=4096)
def _reads_the_time(sql: str) -> bool:
    return _with_time(sql, "") != sql


def _with_time(sql: str, moment: str) -> str:
    def instead(found: re.Match[str]) -> str:
        if not (name := (found[1] or found[2] or "").lower()):
            return found[0]
        return f"CAST({moment} AS {TYPES[name]})" if name in TYPES else moment

    return NOW.sub(instead, sql)
