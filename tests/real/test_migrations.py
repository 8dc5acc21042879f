"""The schema exists twice, as models and as migrations."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from app.migrate import DATABASES, is_in_use, migrate
from tests.real.shop import Shop, databases_on


@pytest.fixture(params=["sqlite", "postgresql"])
def shop(request, tmp_path):
    on_postgresql = request.param == "postgresql"
    urls = databases_on(request.getfixturevalue("postgres")) if on_postgresql else {}
    with Shop(tmp_path, **urls) as shop:
        migrate()
        yield shop


def indexes(engine):
    """With their WHERE clauses, which Alembic's comparison leaves out."""
    return {
        index["name"]: (index["column_names"], [*map(str, index["dialect_options"].values())])
        for table in inspect(engine).get_multi_indexes().values()
        for index in ({"dialect_options": {}} | each for each in table)
    }


@pytest.mark.usefixtures("shop")
def test_the_migrations_build_what_the_models_describe():
    for database in DATABASES:
        with database.engine.begin() as connection:
            options = {"compare_type": True, "version_table": f"{database.name}_version"}
            context = MigrationContext.configure(
                connection, opts=options | {"include_name": is_in_use}
            )
            assert compare_metadata(context, database.base.metadata) == []
        migrated = indexes(database.engine)
        database.base.metadata.drop_all(database.engine)
        database.base.metadata.create_all(database.engine)
        assert migrated == indexes(database.engine)


def test_migrating_again_keeps_the_data(shop):
    mug = shop.product(3)

    migrate()

    assert shop.stock(mug) == (3, 0, 0)
