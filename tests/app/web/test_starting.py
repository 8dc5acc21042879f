import os

import pytest
from click.testing import CliRunner
from flask.cli import FlaskGroup

from app import create_app
from app.settings import BadSettings

NEEDED = {"SAGASHOP_SECRET_KEY": "a-long-random-string" * 2, "SAGASHOP_BROKER_URL": "memory://"}


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLASK_RUN_FROM_CLI", "true")  # Flask's command sets it, and leaves it
    for name in [name for name in os.environ if name.upper().startswith("SAGASHOP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SAGASHOP_REFUSE_FALLBACKS", "false")


def flask(*arguments):
    return CliRunner().invoke(FlaskGroup(create_app=create_app, load_dotenv=False), arguments)


@pytest.mark.parametrize("unset", NEEDED)
def test_a_web_server_names_the_setting_that_it_lacks(monkeypatch, unset):
    for name in NEEDED.keys() - {unset}:
        monkeypatch.setenv(name, NEEDED[name])

    monkeypatch.setattr("flask.cli.run_simple", lambda *_, **__: None)

    with pytest.raises(BadSettings, match=f"^Set {unset} "):
        create_app()
    assert flask("run").output.startswith(f"Set {unset} ")

    monkeypatch.setenv(unset, NEEDED[unset])
    assert create_app().test_client().get("/openapi.json").status_code == 200


def test_a_command_needs_neither_setting():
    result = flask("routes")

    assert result.exit_code == 0
    assert "/api/orders" in result.output


def test_an_app_that_was_given_no_secret_key_serves_its_api_and_says_what_pages_lack(make_app):
    client = make_app(secret_key=None).test_client()

    assert client.get("/api/products").status_code == 200
    for reply in (client.get("/"), client.post("/cart"), client.get("/ops/login")):
        assert reply.status_code == 503
        assert "SAGASHOP_SECRET_KEY" in reply.json["detail"]
