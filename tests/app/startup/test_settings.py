import re
from pathlib import Path

import pytest
from kombu import Connection

from app.settings import PREFIX, BadSettings, Settings, load_settings

DOCS = Path(__file__).parents[3] / "docs" / "settings.md"
SECRET = "hunter2hunter2"


@pytest.fixture
def load(monkeypatch):
    def load_with(**values):
        for name, value in values.items():
            monkeypatch.setenv(PREFIX + name, value)
        return load_settings()

    return load_with


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ORDERS_DB_URL", f"postgresql://shop:p@{SECRET}@db/orders"),
        ("ORDERS_DB_URL", f"mysql://shop:{SECRET}@db/orders"),
        ("ORDERS_DB_URL", f"postgresql://shop:{SECRET}@db:port/orders"),
        ("BROKER_URL", f"localhost:{SECRET}"),
        ("BROKER_URL", f"redis://:{SECRET}/more@localhost"),
        ("BROKER_URL", f"redis://shop:12/{SECRET}@localhost"),
        ("BROKER_URL", f"redis://localhost/{SECRET}"),
        ("BROKER_URL", f"redis://localhost;{SECRET}"),
        ("BROKER_URL", f"redis://localhost;redis://:{SECRET}#1@localhost"),
        ("BROKER_URL", f"rediss://:{SECRET}@localhost?ssl_cert_reqs=requierd"),
        ("BROKER_URL", f"amqp://first;amqps://:{SECRET}@second"),  # TLS is set up once, for all
        ("BROKER_URL", f"amqps://first?ssl_cert_reqs=none;amqps://:{SECRET}@second"),
        ("BROKER_CA_FILE", "missing.pem"),
        ("KAFKA_SERVERS", "localhost:9092"),  # Debezium cannot read SQLite
        ("SMTP_URL", f"smtp://shop:12#{SECRET}@mail"),
        ("STRIPE_KEY", f"pk_test_{SECRET}"),
        ("STRIPE_KEY", f"sk_test_{SECRET} and more"),
        ("STRIPE_KEY", f"sk_live_{SECRET}"),
        ("STRIPE_KEY", f"rk_live_{SECRET}"),
        ("STRIPE_URL", "http://127.0.0.1:8420"),  # with no key, the sandbox would take the orders
        ("STRIPE_URL", "127.0.0.1:8420"),
        ("STRIPE_PUBLISHABLE_KEY", f"sk_test_{SECRET}"),
        ("SMTP_URL", f"shop:{SECRET}@mail"),
        ("SMTP_URL", f"smtp://shop:{SECRET}#1@mail"),
        ("SMTP_URL", "smtp://mail:99999"),
        ("MAIL_FROM", "The Shop"),
        ("MAIL_FROM", "shop@example.com\nBcc: eve@example.com"),
        ("ALLOW_LIVE", "perhaps"),
        ("LOG_FORMAT", "xml"),
        ("HOLD_S", "10m"),
        ("HOLD_S", "nan"),
        ("HOLD_S", "30"),
        ("PROVIDER_TIMEOUT_S", "60"),
        ("STRIPE_KEI", f"sk_test_{SECRET}"),
        ("SAGA_TIMEOUT", "5"),
    ],
)
def test_a_wrong_setting_is_named_in_one_line_that_keeps_the_secret(load, name, value):
    with pytest.raises(BadSettings, match=PREFIX + name) as caught:
        load(**{name: value})
    assert SECRET not in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("servers", ["a:9092,b:9092", " a:9092, b:9092,", "a:9092 b:9092"])
def test_with_kafka_no_row_is_published_after_its_commit(load, servers):
    settings = load(KAFKA_SERVERS=servers, ORDERS_DB_URL="postgres://db/orders")

    assert (settings.kafka_servers, settings.publish_after_commit) == ("a:9092,b:9092", False)


@pytest.mark.parametrize("servers", ["kafka", "kafka:99999", "kafka://kafka:9092", ","])
def test_a_kafka_address_needs_a_host_and_a_port(load, servers):
    with pytest.raises(BadSettings, match="KAFKA_SERVERS is wrong: write it as host:port"):
        load(KAFKA_SERVERS=servers, ORDERS_DB_URL="postgres://db/orders")


@pytest.mark.parametrize("password", ["plum;tree", ";plum;", "plum@tree;:!$&'()*+,="])
def test_a_brokers_password_may_hold_a_semicolon(load, password):
    urls = [f"redis://:{password}@{host}:6380/1" for host in ("first", "second")]

    alone, with_failover = (
        Connection(load(BROKER_URL=";".join(urls[:n])).broker_url) for n in (1, 2)
    )

    assert (alone.password, alone.hostname, alone.alt) == (password, "first", [])
    assert (with_failover.password, len(with_failover.alt)) == (password, 2)


def test_a_card_field_for_live_cards_does_not_go_with_a_test_key(load):
    with pytest.raises(BadSettings, match="both be test keys"):
        load(STRIPE_KEY="sk_test_1", STRIPE_PUBLISHABLE_KEY="pk_live_1")
    assert load(STRIPE_PUBLISHABLE_KEY="pk_test_1").stripe_publishable_key == "pk_test_1"


def test_a_live_key_needs_a_yes(load):
    with pytest.raises(BadSettings, match="ALLOW_LIVE"):
        load(STRIPE_KEY="sk_live_1", ALLOW_LIVE="false")
    assert load(ALLOW_LIVE="Yes").stripe_key.get_secret_value() == "sk_live_1"


def test_values_are_read_as_people_type_them(load):
    settings = load(
        ORDERS_DB_URL=f" Postgres://shop:{SECRET}@db/orders ",
        STRIPE_KEY=f"sk_test_{SECRET}\r",
        STRIPE_URL="HTTP://127.0.0.1:8420/v1/",
        OPS_TOKEN="  ",
        LOG_FORMAT="TEXT ",
        DATA_DIR="~/shop",
        STAGE="belongs to another tool",
    )

    assert settings.orders_db_url == f"postgresql+psycopg://shop:{SECRET}@db/orders"
    assert settings.stripe_key.get_secret_value() == f"sk_test_{SECRET}"
    assert settings.stripe_url == "http://127.0.0.1:8420"
    assert (settings.ops_token, settings.log_format) == (None, "text")
    assert settings.data_dir == Path.home() / "shop"
    assert SECRET not in repr(settings)


@pytest.mark.parametrize(
    "saved",
    [
        b"SAGASHOP_HOLD_S=300",
        b"\xef\xbb\xbfSAGASHOP_HOLD_S=300\r\n\r\n",
        b"# SAGASHOP_HOLD_S is short\nOTHER=1\n export sagashop_hold_s = '300' # seconds\n",
        b'SAGASHOP_OPS_TOKEN=\nSAGASHOP_HOLD_S=" 300 "\n',
    ],
)
def test_an_env_file_is_read_however_it_was_saved(saved):
    Path(".env").write_bytes(saved)
    assert load_settings().hold_s == 300


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("SAGASHOP_HOLD_S=300".encode("utf-16"), "UTF-8"),
        ("SAGASHOP_HOLD_S=300".encode("utf-16-le"), "UTF-8"),
        (b"SAGASHOP_HOLD_S: 300", "SAGASHOP_HOLD_S=value"),
        (b"set SAGASHOP_HOLD_S=300", "SAGASHOP_HOLD_S=value"),
        (b"$env:SAGASHOP_HOLD_S=300", "SAGASHOP_HOLD_S=value"),
        (b'SAGASHOP_HOLD_S="300', "SAGASHOP_HOLD_S=value"),
        (b"SAGASHOP_HOLD=300", "did you mean SAGASHOP_HOLD_S"),
    ],
)
def test_an_env_file_is_never_half_understood(saved, cause):
    Path(".env").write_bytes(saved)
    with pytest.raises(BadSettings, match=cause):
        load_settings()


def test_the_environment_wins_over_the_file(load):
    Path(".env").write_text("SAGASHOP_HOLD_S=300")
    assert load(HOLD_S="400").hold_s == 400


def test_the_sandbox_is_needed_until_both_its_parts_are_replaced():
    stripe, smtp = {"stripe_key": "sk_test_1"}, {"smtp_url": "smtp://127.0.0.1"}
    needed = [Settings(**given).uses_sandbox for given in ({}, stripe, smtp, stripe | smtp)]
    assert needed == [True, True, True, False]


def test_the_docs_give_every_setting_with_its_default():
    rows = re.findall(r"^\| `([A-Z_]+)` \| `?(.*?)`? \|", DOCS.read_text(), re.MULTILINE)

    assert {name.lower(): default.lower() for name, default in rows} == {
        name: "unset" if field.default is None else str(field.default).lower()
        for name, field in Settings.model_fields.items()
        if name != "added_db_urls"
    }
