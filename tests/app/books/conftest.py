import pytest

from tests.parts import nobody_elses_settings, open_store, serve

__all__ = ["nobody_elses_settings", "open_store", "serve"]


@pytest.fixture
def store(open_store):
    return open_store(secret_key="s" * 32)
