from contextlib import ExitStack

import pytest
from pydantic import SecretStr

from app import create_app
from app.catalogue import NewProduct, add_product
from app.migrate import migrate
from app.settings import Settings
from steps.database import db
from tests.app.web.visitor import log_in


@pytest.fixture
def operator(shop):
    """The shop's client, logged in."""
    log_in(shop)
    return shop.client


@pytest.fixture
def make_app(tmp_path):
    """The app outside the lab, on SQLite files, with no worker. Its operations token is "token"."""
    with ExitStack() as stack:

        def make(**overrides):
            secrets = {"secret_key": SecretStr("secret"), "ops_token": SecretStr("token")}
            usual = {"data_dir": tmp_path, "publish_after_commit": False, **secrets}
            usual["refuse_fallbacks"] = False
            app = create_app(Settings.model_construct(None, **usual | overrides))
            with app.app_context():
                for engine in db.engines.values():
                    stack.callback(engine.dispose)
                migrate()
                add_product(NewProduct(sku="MUG", name="Mug", price_cents=1800, quantity=10))
            return app

        yield make
