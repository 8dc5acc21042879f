"""The figures as Markdown, for the terminal and for docs/performance.md."""

import operator
import os
import platform
from collections.abc import Iterable, Iterator
from importlib.metadata import version

import psutil
import psycopg

from benchmarks.figures import Figures
from benchmarks.shop import DEPLOYMENTS, ROOT
from workshop.servers import Postgres

PAGE = ROOT / "docs" / "performance.md"
LABELS = {
    "monolith": "Lesson 1's monolith",
    "plain": "Plain calls, not durable",
    "polling": "The saga, poller only",
    "dbos": "DBOS",
    "saga": "The saga, a worker for each service",
    "compact": "The saga, compact",
}
BOUNDS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}
TARGETS = {
    "compact_throughput_vs_dbos": ("at least", 1.2),
    "compact_p50_vs_dbos": ("at most", 0.85),
    "compact_throughput_vs_monolith": ("at least", 0.45),
    "compact_memory_vs_dbos": ("at most", 2),
    "throughput_vs_dbos": ("at least", 0.9),
    "p50_vs_dbos": ("at most", 1.3),
    "own_app_schedule_vs_plain": ("at most", 3),
    "overload_goodput": ("at least", 0.85),
    "overload_timed_out": ("at most", 0),
    "up_first_page_s": ("at most", 3),
    "test_command_s": ("at most", 120),
    "aged_vs_empty": ("at least", 0.85),
    "long_vs_short_backlog": ("at least", 0.8),
    "worker_peak_mb": ("under", 150),
}


def machine(postgres: Postgres) -> str:
    with psycopg.connect(postgres.url()) as connection:
        major = connection.info.server_version // 10_000
    return (
        f"{os.cpu_count()} {platform.machine()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}, PostgreSQL {major}, "
        f"Celery {version('celery')}, DBOS {version('dbos')}"
    )


def write(part: str, figures: Figures) -> None:
    """Replace what stands between the part's markers, and nothing else."""
    start, end = f"<!-- {part} -->\n", f"<!-- /{part} -->"
    before, rest = PAGE.read_text(encoding="utf-8").split(start)
    after = rest.split(end)[1]
    text = section(part, figures)
    if part == "rivals":
        from benchmarks.plot import draw

        rows = {LABELS[name]: row for name, row in figures["contenders"].items()}
        draw(rows, [LABELS[name] for name in DEPLOYMENTS], PAGE.with_suffix(".svg"))
        text += "\n\n![Throughput and median latency of each contender](performance.svg)"
    PAGE.write_text(f"{before}{start}{text}\n{end}{after}", encoding="utf-8")


def section(part: str, figures: Figures) -> str:
    tables = {
        "rivals": _rivals,
        "overload": _overload,
        "aged": _aged,
        "backlog": _backlog,
        "provider": _provider,
        "relays": _relays,
        "own_app": _own_app,
    }
    blocks = [*tables[part](figures)] if part in tables else []
    if keys := [key for key in figures if key in TARGETS or f"{key}_range" in figures]:
        blocks.append(
            _table("Key | Measured | Range over rounds", (_key(k, figures) for k in keys))
        )
    took = f"Measured in {figures[f'{part}_took_s']:.0f} s on {figures['machine']}."
    return "\n\n".join([*blocks, took])


def verdicts(figures: Figures) -> Iterator[str]:
    """For the terminal. The page gives only the figures."""
    for key, (bound, limit) in TARGETS.items():
        if key in figures:
            met = BOUNDS[bound](figures[key], limit)
            yield f"{key} should be {bound} {limit}: {'met' if met else 'MISSED'}"


def _key(key: str, figures: Figures) -> str:
    spread = " to ".join(f"{each:.2f}" for each in figures.get(f"{key}_range", ()))
    return f"`{key}` | {figures[key]:.2f} | {spread}"


def _rivals(figures: Figures) -> Iterator[str]:
    row = (
        "{} | {per_s:.1f} | {p50_ms:,.0f} | {p95_ms:,.0f} | "
        "{cpu_ms:.0f} | {memory_mb:,.0f} | {processes}"
    )
    yield _table(
        "Contender | Checkouts/s | p50, ms | p95, ms | CPU a checkout, ms | Memory, MB | Processes",
        (row.format(LABELS[name], **each) for name, each in figures["contenders"].items()),
    )
    yield f"Rounds in this run: {figures['rounds']}."


def _overload(figures: Figures) -> Iterator[str]:
    row = (
        "{} | {normal_per_s:.1f} | {offered:,} | {accepted:,} | {per_s:.1f} | "
        "{timed_out} | {longest_wait_s:.0f}"
    )
    yield _table(
        "Deployment | Normal checkouts/s | Offered | Accepted | Checkouts/s | Timed out | "
        "Longest wait, s",
        (row.format(LABELS[name], **each) for name, each in figures["overloaded"].items()),
    )


def _aged(figures: Figures) -> Iterator[str]:
    row = "`{}` | {statements} | {rows_read:,} | {database_ms:,.1f} | {}"
    yield _table(
        "Job or page | Statements | Rows read | In the database, ms | Read without an index",
        (
            row.format(name, ", ".join(each["scanned_without_index"]) or "none", **each)
            for name, each in figures["aged_reads"].items()
        ),
    )
    row = "`{}` | {orders:,} | {seconds:.0f} | {memory_growth_mb:.0f}"
    yield _table(
        "Command | Orders | Seconds | Growth of its process, MB",
        (row.format(name, **figures[f"aged_{name}"]) for name in ("audit", "reconcile")),
    )


def _backlog(figures: Figures) -> Iterator[str]:
    row = "{orders:,} | {per_s:.1f} | {worker_peak_mb:.0f} | {resent_messages:,}"
    yield _table(
        "Orders waiting | Checkouts/s | Largest worker process, MB | Messages re-sent",
        (row.format(**each) for each in figures["backlogs"]),
    )


def _provider(figures: Figures) -> Iterator[str]:
    row = (
        "{concurrency} | {per_s:.1f} | {ceiling_per_s:.1f} | "
        "{p50_ms:,.0f} | {stock_held_p50_ms:,.0f}"
    )
    yield _table(
        "Payments concurrency | Checkouts/s | Ceiling | p50 to final, ms | p50 to stock held, ms",
        (row.format(**each) for each in figures["slow_provider"]),
    )


def _own_app(figures: Figures) -> Iterator[str]:
    row = "{} | {schedules:.0f} | {seconds:.1f} | {cpu_s:.1f}"
    yield _table(
        "Database | Schedules | Seconds | CPU seconds, without the server's",
        (row.format(name, **each) for name, each in figures["own_app_searches"].items()),
    )


def _relays(figures: Figures) -> Iterator[str]:
    labels = {
        "poller": "The poller, every 0.5 s",
        "after_commit": "Publishing after the commit",
        "debezium": "Debezium, Kafka and the forwarder",
    }
    row = "{} | {orders} | {p50_ms:,.0f} | {p95_ms:,.0f}"
    yield _table(
        "From commit to first step | Orders | p50, ms | p95, ms",
        (row.format(labels[name], **each) for name, each in figures["relays"].items()),
    )


def _table(head: str, rows: Iterable[str]) -> str:
    rule = " | ".join(["---", *["--:"] * head.count("|")])
    return "\n".join(f"| {line} |" for line in (head, rule, *rows))
