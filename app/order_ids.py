"""The same request always gets the same order id, even from a database that has forgotten it.

Inventory, payments and the provider all know an order by its id. So if a client repeats its request
after the orders database was restored, each of them sees a duplicate, and nobody pays twice.
"""

import hmac
import json
from itertools import count

from flask import current_app
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from steps.orders.models import Order
from steps.orders.requests import OrderRequest

TAKEN = select(Order.id).filter_by(id=bindparam("order"))


def id_for(session: Session, request: OrderRequest, key: str) -> str | None:
    """Only the shop can work it out. A key that was purged and is used again gets the next one."""
    if not current_app.secret_key:
        return None
    ids = (_signed("order", request.key_owner, key, request.fingerprint, use) for use in count())
    return next(each for each in ids if not session.scalar(TAKEN, {"order": each}))


def _signed(*parts: object) -> str:
    secret = str(current_app.secret_key).encode()
    return hmac.new(secret, json.dumps(parts).encode(), "sha256").hexdigest()[:32]
