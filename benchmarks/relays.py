"""From an order's commit to its first step: by the poller, the short cut, and Debezium."""

from collections import defaultdict
from contextlib import ExitStack

from benchmarks.figures import Figures, Sizes, interleaved, percentile_ms
from benchmarks.shop import Shop
from workshop.kafka.servers import Debezium, Kafka
from workshop.servers import Postgres

POSTGRES = {"wal_level": "logical", "track_commit_timestamp": "on"}

# Only the transaction that places an order writes its idempotency key.
COMMITTED = """
    SELECT order_id, extract(epoch FROM pg_xact_commit_timestamp(xmin))::float
    FROM idempotency_keys WHERE created_at >= to_timestamp(%s)
"""
FIRST_STEP = (
    "SELECT order_id, extract(epoch FROM at)::float FROM inventory_inbox WHERE step = 'hold'"
)


def measure(postgres: Postgres, sizes: Sizes) -> Figures:
    delays_s: dict[str, list[float]] = defaultdict(list)
    with ExitStack() as running:
        kafka = running.enter_context(Kafka())
        relays = {
            "poller": {"publish_after_commit": "false"},
            "after_commit": {},
            "debezium": {"kafka_servers": kafka.address},
        }
        shops = {
            name: running.enter_context(Shop(postgres, "compact", sizes, **settings))
            for name, settings in relays.items()
        }
        running.enter_context(shops["debezium"].forwarder())
        running.enter_context(Debezium(kafka, shops["debezium"].urls["orders"]))
        for shop in shops.values():
            shop.warm_up()
        for name in interleaved(list(shops), sizes.rounds):
            delays_s[name] += _delays_s(shops[name], sizes)
        for shop in shops.values():
            shop.audit()
    return {"relays": {name: _row(delays_s[name]) for name in relays}}


def _delays_s(shop: Shop, sizes: Sizes) -> list[float]:
    since = shop.run(sizes.paced, sizes.paced_per_s).started_at
    with shop.connect("inventory") as inventory:
        began = dict(inventory.execute(FIRST_STEP).fetchall())
    return [began[order] - at for order, at in shop.orders.execute(COMMITTED, [since])]


def _row(delays_s: list[float]) -> Figures:
    p50_ms, p95_ms = (percentile_ms(delays_s, percent) for percent in (50, 95))
    return {"orders": len(delays_s), "p50_ms": p50_ms, "p95_ms": p95_ms}
