"""The one reader of SQL, on both dialects and on each driver's placeholders."""

import pytest

from sagalab.databases.sql import shape_of
from sagalab.databases.wording import words


@pytest.mark.parametrize(
    ("sql", "kind", "subject"),
    [
        ("select a from t where b = 'update x set y = 1'", "read", "t"),
        ("-- delete from x\nSELECT (SELECT 1 FROM u), a FROM public.t", "read", "t"),
        ("SELECT extract(epoch FROM at) FROM t FOR NO KEY UPDATE", "read", "t"),
        ("SELECT (replace(a, 'x', 'y')) FROM `t`", "read", "t"),
        ("SELECT $$ delete from x $$ FROM [t]", "read", "t"),
        ('SELECT "update" FROM "from"', "read", "from"),
        ("SELECT pg_advisory_lock(%s)", "read", "pg_advisory_lock"),
        ("WITH n AS (SELECT 1 FROM u) UPDATE t SET a = (SELECT * FROM n)", "write", "t"),
        ("WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone", "write", "t"),
        ("SELECT 1; delete\nfrom t", "write", "t"),
        ("/* why */ INSERT OR IGNORE INTO main.t VALUES (?)", "write", "t"),
        ("INSERT INTO t VALUES (1) ON CONFLICT (a) DO UPDATE SET b = 2", "write", "t"),
        ("UPDATE ONLY t SET a = 1", "write", "t"),
        ("REPLACE INTO t VALUES (:a)", "write", "t"),
        ("rollback transaction to savepoint s", "savepoint", "the database"),
        ("ROLLBACK", "rollback", "the database"),
        ("SET LOCAL lock_timeout = 1", "setting", "the database"),
        ("SELECT 'with no end", "read", "the database"),
        ("", "read", "the database"),
    ],
)
def test_kind_and_subject(sql, kind, subject):
    assert (shape_of(sql).kind, shape_of(sql).subject) == (kind, subject)


@pytest.mark.parametrize(
    ("sql", "locking", "exact"),
    [
        ("SELECT a FROM t WHERE b = ? /* FOR UPDATE */", "UPDATE", True),
        ("SELECT a FROM t LIMIT 1 for update of t skip locked", "UPDATE SKIP LOCKED", True),
        ("SELECT a FROM t WHERE b IN (SELECT c FROM u) /* FOR UPDATE */", "UPDATE", True),
        ("SELECT a FROM t /* FOR KEY SHARE NOWAIT */", "KEY SHARE NOWAIT", False),
        ("SELECT a FROM t JOIN u USING (a) /* FOR UPDATE */", "UPDATE", False),
        ("SELECT a FROM t, u /* FOR UPDATE */", "UPDATE", False),
        ("SELECT a FROM t ORDER BY 1 /* FOR UPDATE */", "UPDATE", False),
        ("SELECT a FROM t WHERE a = (SELECT max(a) FROM t) /* FOR UPDATE */", "UPDATE", False),
        ("SELECT a FROM t WHERE a IN (SELECT a FROM u /* FOR UPDATE */)", "UPDATE", False),
        ("SELECT a FROM t WHERE b = 'FOR UPDATE' /* not for update */", "", False),
    ],
)
def test_the_rows_that_a_read_locks_are_known_only_if_it_is_plain(sql, locking, exact):
    assert (shape_of(sql).locking, shape_of(sql).locks_its_rows) == (locking, exact)


@pytest.mark.parametrize(
    ("sql", "values", "told"),
    [
        ('UPDATE "t" SET "a" = %s WHERE "t"."id" = %s', ("x", 1), "update t set a='x'"),
        ("update t set a=%(a)s::VARCHAR where id=1", {"a": None}, "update t set a=NULL"),
        ("WITH n AS (SELECT ?) UPDATE t SET a = t.a + ?", (1, 2), "update t set a=a + 2"),
        ("INSERT OR IGNORE INTO t (a) VALUES (?)", (1,), "insert or ignore into t"),
        ("DELETE FROM t WHERE a = :a", {"a": 1}, "delete from t"),
        ("CALL  settle( 1 ) -- all", (), "CALL settle( 1 )"),
    ],
)
def test_a_write_in_words(sql, values, told):
    assert words(shape_of(sql), values) == told
