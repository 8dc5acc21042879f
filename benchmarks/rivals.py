"""Both deployments of the saga beside DBOS, plain calls, the poller alone and the monolith."""

from collections import defaultdict
from contextlib import ExitStack
from statistics import median

from benchmarks.figures import Figures, Sizes, interleaved, percentile_ms, ratio
from benchmarks.shop import Run, Shop, proportional_mb
from workshop.servers import Postgres

COMPARED = ("monolith", "plain", "dbos", "saga", "compact")
BACKGROUND = ("polling",)  # no target names it, so it takes fewer rounds
MEASURES = {"throughput": "per_s", "p50": "p50_ms", "cpu": "cpu_ms", "memory": "memory_mb"}


def measure(postgres: Postgres, sizes: Sizes) -> Figures:
    table = _compare(postgres, sizes, BACKGROUND, min(sizes.rounds, 3))
    table |= _compare(postgres, sizes, COMPARED, sizes.rounds)
    figures: Figures = {"contenders": table, "rounds": sizes.rounds}
    for prefix, name in (("compact_", "compact"), ("", "saga")):
        for measure, key in MEASURES.items():
            ours, theirs = (table[each][f"{key}_by_round"] for each in (name, "dbos"))
            figures |= ratio(f"{prefix}{measure}_vs_dbos", ours, theirs)
    rates = {name: row["per_s_by_round"] for name, row in table.items()}
    figures |= ratio("compact_throughput_vs_monolith", rates["compact"], rates["monolith"])
    return figures | ratio("throughput_vs_plain", rates["saga"], rates["plain"])


def _compare(postgres: Postgres, sizes: Sizes, names: tuple[str, ...], rounds: int) -> Figures:
    seen: dict[str, list[tuple[Run, Run, float]]] = defaultdict(list)
    with ExitStack() as running:
        shops = {name: running.enter_context(_shop(postgres, name, sizes)) for name in names}
        for shop in shops.values():
            shop.warm_up()
        for name in interleaved(names, rounds):
            shop = shops[name]
            runs = shop.run(sizes.burst), shop.run(sizes.paced, sizes.paced_per_s)
            seen[name].append((*runs, proportional_mb(shop.processes())))
        for shop in shops.values():
            shop.audit()
        return {name: _row(shop, seen[name]) for name, shop in shops.items()}


def _shop(postgres: Postgres, name: str, sizes: Sizes) -> Shop:
    if name == "polling":
        return Shop(postgres, "saga", sizes, publish_after_commit="false")
    return Shop(postgres, name, sizes)


def _row(shop: Shop, rounds: list[tuple[Run, Run, float]]) -> Figures:
    by_round = {
        "per_s": [burst.per_s for burst, _, _ in rounds],
        "cpu_ms": [burst.cpu_ms for burst, _, _ in rounds],
        "p50_ms": [percentile_ms(paced.waits_s, 50) for _, paced, _ in rounds],
        "memory_mb": [memory_mb for _, _, memory_mb in rounds],
    }
    return {
        **{key: median(values) for key, values in by_round.items()},
        **{f"{key}_by_round": values for key, values in by_round.items()},
        "p95_ms": percentile_ms([wait for _, paced, _ in rounds for wait in paced.waits_s], 95),
        "processes": len(shop.processes()),
    }
