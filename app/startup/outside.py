"""Choosing the payment provider and the mailer, by the settings."""

from hashlib import sha256

from app.settings import Settings
from app.stand_ins.mailbox import Mailbox
from app.stand_ins.provider import SandboxProvider
from steps.mailer import Mailer
from steps.orders.smtp import SmtpMailer
from steps.provider import Provider


def make_provider(settings: Settings) -> Provider:
    if not settings.stripe_key:
        return SandboxProvider(slow_s=settings.provider_timeout_s * 0.8)
    from steps.payments.stripe import StripeProvider  # Stripe's client is slow to import

    key = settings.stripe_key.get_secret_value()
    return StripeProvider(key, settings.stripe_url, settings.provider_timeout_s)


def name_account(settings: Settings) -> str:
    """Safe to store, and different for each key. Asking Stripe for its name would be a call."""
    if not settings.stripe_key:
        return "sandbox"
    address = f"{settings.stripe_url} {settings.stripe_key.get_secret_value()}"
    return "stripe:" + sha256(address.encode()).hexdigest()[:12]


def make_mailer(settings: Settings) -> Mailer:
    if not settings.smtp_url:
        return Mailbox()
    url = settings.smtp_url.get_secret_value()
    return SmtpMailer(url, settings.mail_from, settings.provider_timeout_s)
