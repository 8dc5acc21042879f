"""A newer release, or a person, may store a status that this code does not know."""

import pytest
from sqlalchemy import Enum, text

from tasks.services import SERVICES
from tests.parts import open_store

__all__ = ["open_store"]

COLUMNS = [
    pytest.param(service.database, column, id=str(column))
    for service in SERVICES.values()
    for table in service.database.base.metadata.sorted_tables
    for column in table.columns
    if isinstance(column.type, Enum)
]


@pytest.mark.parametrize(("database", "column"), COLUMNS)
def test_no_page_fails_on_an_unknown_value(open_store, database, column):
    store = open_store(secret_key="a key for this test")
    headers = {"Authorization": "Bearer the-ops-token", "Idempotency-Key": "refund"}
    order_id = store.buy()
    store.work()
    refunds = f"/api/ops/orders/{order_id}/refunds"
    assert store.client.post(refunds, json={"amount_cents": 5}, headers=headers).status_code == 202
    store.work()
    with store.app.app_context(), database.engine.begin() as connection:
        connection.execute(text(f"UPDATE {column.table} SET {column.name} = 'shipped'"))

    paths = ["/", f"/orders/{order_id}", "/metrics", "/ops", f"/ops/orders/{order_id}"]
    paths += ["/ops/orders", "/ops/orders?show=attention", "/ops/dead-letters"]
    statuses = {path: store.client.get(path, headers=headers).status_code for path in paths}

    assert statuses == dict.fromkeys(paths, 200)
