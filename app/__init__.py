"""The Flask app: the storefront, the JSON API and the operations pages."""

from app.factory import create_app

__all__ = ["create_app"]
