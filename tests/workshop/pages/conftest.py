import pytest

from app import create_app
from app.migrate import migrate
from app.settings import Settings
from steps.database import db
from tests.browser.chromium import browser, open_page
from workshop import demo_catalogue as demo
from workshop import flags
from workshop.pages.mount import mount

__all__ = ["browser", "open_page"]


@pytest.fixture
def raised(tmp_path, monkeypatch):
    """The flags of an `up` whose supervisor answers at once."""
    raised = flags.Flags.fresh(tmp_path / "flags")
    monkeypatch.setenv(flags.VARIABLE, str(raised.folder))
    monkeypatch.setattr(flags.Flags, "ask_supervisor", lambda self: None)
    return raised


@pytest.fixture
def chosen_settings():
    return {}


@pytest.fixture
def app(tmp_path, monkeypatch, raised, chosen_settings):
    """The web process of `up`, in this process."""
    monkeypatch.chdir(tmp_path)
    secret = Settings(secret_key="a key for the tests of these pages").secret_key
    usual = {"data_dir": tmp_path, "secret_key": secret, "refuse_fallbacks": False}
    app = create_app(Settings.model_construct(**usual | chosen_settings))
    mount(app)
    with app.app_context():
        migrate()
        demo.stock_the_shelves()
    yield app
    with app.app_context():
        for engine in db.engines.values():
            engine.dispose()


@pytest.fixture
def client(app):
    return app.test_client()
