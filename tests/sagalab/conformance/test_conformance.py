"""The lab and a real prefork worker must show the same runs, errbacks, signals and results.

CI runs a few rows of each kind. For more, or for others:

    CONFORMANCE_ROWS=200 CONFORMANCE_SEED=2 pytest --slow tests/sagalab/conformance
"""

import os

import pytest

from tests.real.conftest import installed
from tests.real.rabbitmq import RabbitMQ
from tests.sagalab.conformance import in_the_lab, real
from tests.sagalab.conformance.rows import generate, on_one_child
from workshop.servers import Redis

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("CONFORMANCE_SEED", "1"))
COUNT = int(os.environ.get("CONFORMANCE_ROWS", "40"))
ON_REDIS = generate(SEED, COUNT)
ON_RABBITMQ = generate(SEED, COUNT // 4, "rabbitmq")


@pytest.fixture(scope="module")
def redis():
    with installed(Redis) as server:
        yield server


@pytest.fixture(scope="module")
def on_redis(redis, tmp_path_factory):
    return real.outcomes(ON_REDIS, tmp_path_factory.mktemp("redis"), redis.url, redis)


@pytest.fixture(scope="module")
def with_one_child(redis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("child")
    return real.outcomes(on_one_child(), folder, redis.url, redis, one_child=True)


@pytest.fixture(scope="module")
def on_rabbitmq(redis, tmp_path_factory):
    with installed(RabbitMQ) as rabbitmq:
        return real.outcomes(ON_RABBITMQ, tmp_path_factory.mktemp("rabbitmq"), rabbitmq.url, redis)


@pytest.mark.parametrize("row", ON_REDIS, ids=str)
def test_on_redis(row, on_redis, tmp_path):
    assert in_the_lab.outcome(row, tmp_path, "redis://") == on_redis[row.name]


@pytest.mark.parametrize("row", on_one_child(), ids=str)
def test_on_one_child(row, with_one_child, tmp_path):
    assert in_the_lab.outcome(row, tmp_path, "redis://") == with_one_child[row.name]


@pytest.mark.parametrize("row", ON_RABBITMQ, ids=str)
def test_on_rabbitmq(row, on_rabbitmq, tmp_path):
    assert in_the_lab.outcome(row, tmp_path, "amqp://") == on_rabbitmq[row.name]
