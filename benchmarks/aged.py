"""Whether a shop with a million finished orders is slower than a new one."""

import time
from collections.abc import Callable
from concurrent.futures import wait

from benchmarks import front, history, reads
from benchmarks.figures import Figures, Sizes, interleaved, ratio
from benchmarks.shop import Shop, resident_mb
from workshop.servers import Postgres


def measure(postgres: Postgres, sizes: Sizes) -> Figures:
    with Shop(postgres, "saga", sizes) as aged, Shop(postgres, "saga", sizes) as empty:
        history.multiply(aged.warm_up(), sizes.stored // sizes.warm_up)
        read = aged.fronts[-1].submit(reads.of_jobs_and_pages).result()
        rates: dict[Shop, list[float]] = {aged: [], empty.warm_up(): []}
        for shop in interleaved(list(rates), sizes.rounds):
            rates[shop].append(shop.run(sizes.burst).per_s)
        empty.audit()
        return {
            **ratio("aged_vs_empty", rates[aged], rates[empty]),
            "aged_reads": read,
            "aged_audit": _timed(aged, front.audit),
            "aged_reconcile": _timed(aged, front.reconcile),
        }


def _timed(shop: Shop, command: Callable[[], tuple[int, list[str]]]) -> Figures:
    process, started = shop.front_processes[:1], time.monotonic()
    samples_mb = resident_mb(process)
    running = shop.fronts[0].submit(command)
    while wait([running], timeout=0.1).not_done:
        samples_mb += resident_mb(process)
    return {
        "orders": shop.balanced(*running.result()),
        "seconds": time.monotonic() - started,
        "memory_growth_mb": max(samples_mb) - samples_mb[0],
    }
