"""The tables that stay in the monolith."""

from sqlalchemy import Column, Integer, MetaData, Table, Text

staying = MetaData()

products = Table(
    "products",
    staying,
    Column("sku", Text, primary_key=True),
    Column("price_cents", Integer, nullable=False),
)
orders = Table(
    "orders",
    staying,
    Column("id", Integer, primary_key=True),
    Column("sku", Text, nullable=False),  # `seam.py` says what it refers to
    Column("status", Text, nullable=False, default="confirmed"),
)
payments = Table(
    "payments",
    staying,
    Column("order_id", Integer, primary_key=True),
    Column("cents", Integer, nullable=False),
)
