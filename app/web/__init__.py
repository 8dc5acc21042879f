"""What every page and route shares: error replies, headers, the cookie and CSRF checks."""

from datetime import timedelta

from flask import Flask, Response, current_app, request
from flask.sessions import SecureCookieSessionInterface
from flask_wtf.csrf import CSRFProtect  # type: ignore[import-untyped]

from app.fallbacks import fallbacks_in_use
from app.settings import PREFIX, Settings
from app.web import problems, proxy, wording
from app.web.outages import parts_down

HEADERS = {
    "Cache-Control": "no-store",  # an order's address is a secret
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
CONTENT_POLICY = (
    "default-src 'self'; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
WITHOUT_COOKIES = (
    "/api/",
    "/healthz",
    "/metrics",
    "/openapi.json",
    "/static/",
    "/webhooks/",
    "/sandbox/",
)


class Cookies(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        """A cookie that was set over HTTPS never travels without it."""
        return request.is_secure or super().get_cookie_secure(app)


def init_app(app: Flask) -> None:
    settings: Settings = app.extensions["settings"]
    app.wsgi_app = proxy.behind(app.wsgi_app, settings.trusted_proxies)  # type: ignore
    app.config["SESSION_COOKIE_SECURE"] |= settings.secure_cookies or settings.is_live
    app.config.update(
        SESSION_COOKIE_NAME="sagashop",
        SESSION_COOKIE_SAMESITE="Lax",
        PERMANENT_SESSION_LIFETIME=timedelta(hours=12),  # since the cookie last changed
        WTF_CSRF_CHECK_DEFAULT=False,
        WTF_CSRF_TIME_LIMIT=None,  # a token lasts as long as its cookie
        WTF_CSRF_SSL_STRICT=False,  # that check needs the Referer, which our pages withhold
    )
    app.session_interface = Cookies()
    CSRFProtect(app)
    app.before_request(_check_forms)
    app.after_request(_add_headers)
    app.add_template_global(parts_down)
    app.jinja_env.globals["fallbacks"] = fallbacks_in_use(settings)
    app.register_blueprint(problems.blueprint)
    app.register_blueprint(wording.blueprint)


def _check_forms() -> None:
    """The API reads no cookie, so another site gains nothing by forging a request to it."""
    if request.endpoint and not request.path.startswith(WITHOUT_COOKIES):
        if not current_app.secret_key:
            raise problems.Problem(503, "settings", f"pages need {PREFIX}SECRET_KEY to be set")
        current_app.extensions["csrf"].protect(apply_exemptions=True)


def _add_headers(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    if response.mimetype == "text/html":
        response.headers.setdefault("Content-Security-Policy", CONTENT_POLICY)
    return response
