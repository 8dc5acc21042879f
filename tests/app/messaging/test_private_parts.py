"""The parts of Celery, Kombu and Flask that the shop uses, though they are not documented.

An assignment to a name that a library has dropped would raise nothing, so each is checked here.
What each use achieves is tested on real servers, in tests/real/test_faults.py.
"""

import os
from types import SimpleNamespace

import pytest
from celery.concurrency.asynpool import AsynPool
from celery.worker.consumer import Consumer
from fakeredis import FakeRedisConnection
from flask import Flask
from kombu import Connection, Producer, Queue
from kombu.asynchronous import Hub
from kombu.transport import redis

from app.messaging import consumer, reconnect, unreadable


@pytest.fixture
def channel(monkeypatch):
    monkeypatch.setattr(redis.Channel, "connection_class", FakeRedisConnection)
    options = {"health_check_interval": 0}  # fakeredis does not answer the check as Redis does
    with Connection("redis://in-memory.invalid", transport_options=options) as connection:
        channel = connection.default_channel
        Queue("queue")(channel).declare()
        Producer(channel).publish("hello", routing_key="queue")
        yield channel
        channel.do_restore = False
        channel.client.flushall()


def test_celery_still_calls_each_method_that_the_consumer_overrides():
    for ours in (reconnect.ReconnectingConsumer, unreadable.ParkingConsumer):
        public = [name for name in vars(ours) if not name.startswith("_")]
        assert [name for name in public if not hasattr(Consumer, name)] == []
    assert issubclass(consumer.Consumer, Consumer)


def test_a_lost_channel_neither_acknowledges_nor_restores(channel):
    message = channel.basic_get("queue")

    reconnect._stop_using(channel)
    message.ack()
    channel.qos.restore_unacked_once()

    assert (channel.client.hlen("unacked"), channel.client.llen("queue")) == (1, 0)


@pytest.mark.parametrize("settle", ["ack", "requeue"])
def test_a_message_that_could_not_be_settled_does_not_keep_its_place(channel, monkeypatch, settle):
    channel.basic_qos(prefetch_count=1)
    reconnect._forget_failed_acknowledgements(channel)
    message = channel.basic_get("queue")
    assert reconnect._is_full(channel)

    def refuse(*_, **__):
        raise TimeoutError

    monkeypatch.setattr("redis.client.Pipeline.execute", refuse)
    getattr(message, settle)()

    assert not reconnect._is_full(channel)
    assert channel.client.hlen("unacked") == 1


@pytest.mark.skipif(os.name == "nt", reason="Celery has no prefork pool on Windows")
def test_a_child_that_died_just_before_a_reconnection_is_watched_again():
    hub, pool = Hub(), object.__new__(AsynPool)
    sentinel, childs_end = os.pipe()
    child = SimpleNamespace(_popen=SimpleNamespace(sentinel=sentinel))
    pool._pool = [child]
    pool._track_child_process(child, hub)
    os.close(childs_end)
    pool._untrack_child_process(child, hub)

    reconnect._watch_dead_children_again(SimpleNamespace(_pool=pool))
    pool._track_child_process(child, hub)

    assert len(hub.readers) == 1
    hub.close()
    os.close(sentinel)


def test_kombu_reads_a_stray_item_through_the_wrapper(channel):
    received = []
    channel.client.delete("queue")
    channel.client.lpush("queue", "not an envelope")
    channel.basic_consume("queue", True, received.append, "tag")
    unreadable._wrap_strays(channel)

    channel.client.connection = channel.client.connection_pool.get_connection()
    channel._brpop_start()
    channel._brpop_read()

    assert [message.body for message in received] == [b"not an envelope"]


def test_flask_still_notes_its_first_request():
    assert Flask(__name__)._got_first_request is False
