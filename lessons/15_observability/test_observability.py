import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from app.metrics import Shop
from app.telemetry import start_tracing
from workshop.course.marks import red_before
from workshop.lab import CARD_TRIED, MONEY_TAKEN, STOCK_RETURNED

DECLINED = "pm_card_visa_chargeDeclined"


@pytest.fixture
def traces(shop):
    """Returns a function that lists the traces in which orders were placed or worked on."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    stop = start_tracing(shop.app, provider)
    yield lambda per_order=False: {
        (span.context.trace_id, per_order and span.attributes["order.ref"])
        for span in exporter.get_finished_spans()
        if (not per_order if span.name == "POST /api/orders" else "order.ref" in span.attributes)
    }
    stop()


def gauge(shop, name):
    with shop.app.app_context():
        values = [each.samples[0].value for each in Shop().collect() if each.name == name]
    assert values, f"there is no gauge named {name}"
    return values[0]


@red_before("the order is spread over 2 traces")
def test_an_order_that_waits_in_the_outbox_has_one_trace(shop, traces):
    with shop.broker.down():
        order = shop.buy("MUG")
    shop.wait(5)

    assert order.status == "confirmed"
    assert len(traces()) == 1, f"the order is spread over {len(traces())} traces"


@red_before("two orders have 3 traces")
def test_two_orders_in_one_batch_keep_their_own_traces(shop, traces):
    with shop.broker.down():
        shop.buy("MUG")
        shop.buy("TEE")
    shop.wait(5)

    assert len(traces()) == 2, f"two orders have {len(traces())} traces"
    assert len(traces(per_order=True)) == 2, "one order's work is in the other's trace"


@red_before("the re-send and the undos left the trace")
def test_what_the_sweep_sends_joins_the_orders_trace(shop, traces):
    shop.lose(CARD_TRIED, times=2)
    both = [shop.buy(product, card=DECLINED) for product in ("MUG", "TEE")]
    shop.wait(90)

    assert [order.status for order in both] == ["cancelled"] * 2
    assert len(traces()) == 2, "the re-send and the undos left the trace"
    assert len(traces(per_order=True)) == 2, "one order's re-send is in the other's trace"


@red_before("there is no gauge")
def test_a_stuck_order_shows_as_a_growing_age(shop):
    age = "sagashop_oldest_unfinished_saga_age_seconds"
    with shop.mail.down():
        shop.buy("TEE")
        shop.buy("TEE", card=DECLINED)
        shop.wait(100)
        assert gauge(shop, age) == 0, "an order that is no longer pending was counted"

    with shop.workers("payments").down():
        shop.buy("MUG")
        shop.wait(30)
        shop.buy("MUG")
        shop.wait(10)
        assert gauge(shop, age) == pytest.approx(40, abs=2)


@red_before("there is no gauge")
def test_neither_days_nor_new_orders_hide_a_stuck_one(shop):
    with shop.workers("payments").down():
        shop.buy("MUG")
        shop.wait(20 * 60)
        shop.scheduler.skip(2 * 24 * 3600)
        for _ in range(3):
            shop.buy("TEE")
            shop.wait(30)
            age = gauge(shop, "sagashop_oldest_unfinished_saga_age_seconds")
            assert age > 2 * 24 * 3600, f"an order is two days old, and the gauge says {age:.0f} s"


@red_before("there is no gauge")
@pytest.mark.parametrize(
    ("lost", "card"),
    [(STOCK_RETURNED, DECLINED), (MONEY_TAKEN, "pm_card_visa")],
    ids=["in its undos", "after its approval"],
)
def test_an_order_that_is_stuck_later_has_an_age_too(shop, lost, card):
    shop.lose(lost)
    with shop.workers("payments").down():
        shop.buy("MUG", card=card)
        shop.wait(10)
    shop.wait(20)

    age = gauge(shop, "sagashop_oldest_unfinished_saga_age_seconds")
    assert age == pytest.approx(30, abs=2), "the age of an order that is still pending is wrong"
