"""The rules that each order is held to, while the lessons are still building its records."""

from collections.abc import Callable
from typing import Any

from app.audit import orders, refunds

EFFECTS = [orders.money, orders.progress, orders.records, refunds.sums, refunds.progress]
RECORDS: list[Callable[..., Any]] = []
TABLES: list[type[Any]] = []
