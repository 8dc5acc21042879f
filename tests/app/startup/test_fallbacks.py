"""A shop that would take no money, or would take real money unsafely, does not start."""

import click
import pytest
from click.testing import CliRunner
from flask.cli import FlaskGroup

from app import create_app
from app.settings import PREFIX, BadSettings, Settings

EVERYTHING = {
    "STRIPE_KEY": "sk_test_1",
    "SMTP_URL": "smtp://mail.invalid",
    "ORDERS_DB_URL": "sqlite:///orders.db",
    "INVENTORY_DB_URL": "sqlite:///inventory.db",
    "PAYMENTS_DB_URL": "sqlite:///payments.db",
}
NEEDED = {"SECRET_KEY": "s", "OPS_TOKEN": "t", "BROKER_URL": "memory://", "ALLOW_LIVE": "true"}
LIVE = {
    "STRIPE_KEY": "rk_live_1",
    "STRIPE_WEBHOOK_SECRET": "whsec_1",
    "MAIL_FROM": "Shop <shop@example.com>",
    "OPS_TOKEN": "t" * 16,
    "SECRET_KEY": "s" * 32,
}
TOKEN = {"Authorization": "Bearer the-ops-token"}


@pytest.fixture
def start(monkeypatch):
    def start_with(worker=False, **changes):
        for name, value in (EVERYTHING | NEEDED | changes).items():
            monkeypatch.setenv(PREFIX + name, value)
        return create_app(worker=worker)

    return start_with


@pytest.mark.parametrize("worker", [False, True])
@pytest.mark.parametrize("blank", EVERYTHING)
def test_a_fallback_is_refused_or_else_announced(start, caplog, blank, worker):
    with pytest.raises(BadSettings, match=f"{PREFIX}{blank} is not set"):
        start(worker, **{blank: " "})

    start(worker, **{blank: " "}, REFUSE_FALLBACKS="false")
    assert f"{PREFIX}{blank} is not set" in caplog.text


def test_one_refusal_names_every_missing_setting():
    with pytest.raises(BadSettings) as refusal:
        create_app()

    assert all(PREFIX + name in str(refusal.value) for name in [*EVERYTHING, "SECRET_KEY"])
    assert "SANDBOX_DB_URL" not in str(refusal.value)


def test_a_program_that_brings_its_own_settings_is_refused_too():
    with pytest.raises(BadSettings, match="STRIPE_KEY is not set"):
        create_app(Settings())


def test_a_web_server_whose_command_is_made_with_click_is_refused_too():
    result = CliRunner().invoke(click.Command("uvicorn", callback=create_app))

    assert "STRIPE_KEY is not set" in result.output


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # a command leaves its engines to the exit
def test_migrate_and_audit_run_with_no_setting_but_the_development_server_does_not(monkeypatch):
    monkeypatch.setenv("FLASK_RUN_FROM_CLI", "true")  # Flask's command sets it, and leaves it
    monkeypatch.setattr("flask.cli.run_simple", lambda *_, **__: None)
    flask = FlaskGroup(create_app=create_app, load_dotenv=False)

    migrate, audit, run = (CliRunner().invoke(flask, name) for name in ("migrate", "audit", "run"))

    assert (migrate.exit_code, audit.exit_code) == (0, 0)
    assert "STRIPE_KEY is not set" in run.output


@pytest.mark.parametrize("settings", [{}, LIVE])
def test_a_shop_with_every_part_starts_in_silence(start, caplog, settings):
    start(**settings)
    assert caplog.text == ""


@pytest.mark.parametrize("worker", [False, True])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "") for name in LIVE if name != "STRIPE_KEY"),
        ("SECRET_KEY", "s" * 31),
        ("OPS_TOKEN", "t" * 15),
        ("STRIPE_WEBHOOK_SECRET", "we_1"),  # the endpoint's id, which the dashboard shows beside it
        ("MAIL_FROM", "Shop <SHOP@sagashop.INVALID>"),
        ("STRIPE_URL", "http://stripe.invalid"),
    ],
)
def test_a_live_key_is_refused_with_a_missing_or_weak_setting(start, name, value, worker):
    with pytest.raises(BadSettings, match=PREFIX + name):
        start(worker, **LIVE | {name: value}, REFUSE_FALLBACKS="false")


def test_with_a_live_key_the_cookie_is_secure_whatever_the_proxy_says(start):
    reply = start(**LIVE).test_client().get("/ops/login")

    assert "; Secure" in reply.headers["Set-Cookie"]


def test_operators_and_prometheus_see_the_fallbacks(open_store):
    client = open_store(secret_key="s", smtp_url="smtp://mail.invalid").client

    page, metrics = (client.get(path, headers=TOKEN).text for path in ("/ops", "/metrics"))

    assert "no money is taken" in page
    assert "SMTP_URL" not in page
    assert 'sagashop_fallback{setting="STRIPE_KEY"} 1' in metrics
    assert 'sagashop_fallback{setting="SMTP_URL"} 0' in metrics
