"""What the running app supplies to the services: time limits, a provider and a mailer."""

from typing import cast

from flask import current_app, has_request_context, request
from pydantic import BaseModel, Field
from werkzeug.local import LocalProxy

from steps.mailer import Mailer
from steps.provider import Provider

YEAR_S = 365 * 24 * 3600


class Timing(BaseModel):
    """The settings that decide when things happen."""

    provider_timeout_s: float = Field(10, ge=1, le=YEAR_S)
    visibility_timeout_s: float = Field(60, ge=1, le=YEAR_S)
    sweep_interval_s: float = Field(10, ge=1, le=YEAR_S)
    resend_after_s: float = Field(60, ge=1, le=YEAR_S)
    hold_s: float = Field(600, ge=1, le=YEAR_S)
    saga_timeout_s: float = Field(900, ge=1, le=YEAR_S)
    key_retention_days: float = Field(30, gt=0, le=3650)
    publish_after_commit: bool = True

    @property
    def deadline_s(self) -> float:
        """How long an order has. It cannot outlast its hold, so it is the shorter of the two."""
        return min(self.hold_s, self.saga_timeout_s)


timing = cast(Timing, LocalProxy(lambda: current_app.extensions["settings"]))
provider = cast(Provider, LocalProxy(lambda: current_app.extensions["provider"]))
mailer = cast(Mailer, LocalProxy(lambda: current_app.extensions["mailer"]))


def account() -> str | None:
    """Names the provider's account in use, so that a payment made in another can be told apart."""
    return current_app.extensions.get("account")


def site() -> str | None:
    """The address at which this request reached the shop. None outside a request."""
    return request.url_root if has_request_context() else None
