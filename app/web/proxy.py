"""What the shop believes of a proxy's headers."""

import re
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.middleware.proxy_fix import ProxyFix

SAYS_HTTPS = {
    "HTTP_X_FORWARDED_PROTO": r"\bhttps\b",
    "HTTP_X_FORWARDED_SSL": r"\bon\b",
    "HTTP_FORWARDED": r'\bproto="?https\b',
}


def behind(app: WSGIApplication, trusted_proxies: int) -> WSGIApplication:
    """Only a trusted proxy can name the client. Anyone may say that the request came by HTTPS,
    since a client that lies about that only makes its own cookie `Secure`."""
    if trusted_proxies:
        app = ProxyFix(app, x_for=trusted_proxies, x_proto=0)

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if any(re.search(says, environ.get(name, ""), re.I) for name, says in SAYS_HTTPS.items()):
            environ["wsgi.url_scheme"] = "https"
        return app(environ, start_response)

    return serve
