"""Libraries put whole messages and addresses into their errors. This takes the secrets out.

An order's id is one of them, since whoever has it can read and cancel the order.
"""

import re
from collections.abc import Callable

from app.settings import Settings

REF_LENGTH = 8  # enough of an order's id to find it in /ops, and too little to read or cancel it
# A whole id, or most of one that a library has cut short. A long decimal number is neither.
ORDER_ID = re.compile(r"[0-9a-f]{32,}|(?=[0-9]{0,31}[a-f])[0-9a-f]{16,}", re.IGNORECASE)
SHORTEST_SECRET = 8  # a shorter one would match ordinary words
SHAPES = (
    r"(?<![A-Za-z0-9])(?:pm|sk|rk|whsec)_\w+",  # a card's token, or a key of Stripe's
    r"(?<=_secret_)[A-Za-z0-9]+",  # the secret half of a payment's client_secret
    r"(?<=://)[^\s/]*:[^\s/]+(?=@)",  # the login in an address
    r"W1t7[A-Za-z0-9+/]{16,}",  # a message's body, which is `[[{...` in base64
)

Redact = Callable[[str], str]


def redactor(settings: Settings) -> Redact:
    secrets = settings.secret_key, settings.ops_token, settings.stripe_webhook_secret
    values = [each.get_secret_value() for each in secrets if each]
    literals = [re.escape(value) for value in values if len(value) >= SHORTEST_SECRET]
    hidden = re.compile("|".join([*literals, *SHAPES]))

    def redact(text: str) -> str:
        return ORDER_ID.sub(lambda id: f"{id[0][:REF_LENGTH]}...", hidden.sub("[hidden]", text))

    return redact
