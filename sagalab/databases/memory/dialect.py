"""Makes SQLAlchemy tell the lab what it would have told PostgreSQL, and hides from SQLite."""

from typing import Any

from sqlalchemy import Engine, event

from sagalab.databases.memory.connection import Connection

STRICT_LEVELS = ("SERIALIZABLE", "REPEATABLE READ")


def show_locks(engine: Engine) -> None:
    """From now on the lab hears of FOR UPDATE, and of isolation levels."""
    dialect: Any = engine.dialect
    plain = dialect.statement_compiler
    dialect.statement_compiler = type(plain.__name__, (plain,), {"for_update_clause": _as_comment})
    levels = dict.fromkeys(("READ COMMITTED", "REPEATABLE READ"), 0)  # SQLite knows neither
    dialect._isolation_lookup = {**dialect._isolation_lookup, **levels}
    engine.clear_compiled_cache()
    event.listen(engine, "begin", _note_isolation, insert=True)


def _as_comment(compiler: Any, select: Any, **_: Any) -> str:
    asked = select._for_update_arg
    modes = ("UPDATE", "NO KEY UPDATE"), ("SHARE", "KEY SHARE")
    waiting = " SKIP LOCKED" if asked.skip_locked else " NOWAIT" if asked.nowait else ""
    return f" /* FOR {modes[bool(asked.read)][bool(asked.key_share)]}{waiting} */"


def _note_isolation(connection: Any) -> None:
    level = str(connection.get_execution_options().get("isolation_level")).replace("_", " ")
    if isinstance(driver := connection.connection.dbapi_connection, Connection):
        driver.serializable = level.upper() in STRICT_LEVELS
