"""Settings, from the environment or `.env`, checked before anything starts.

A message about a setting names it and never repeats its value, which may be a secret.
"""

import os
import re
import ssl
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from email.utils import parseaddr
from io import StringIO
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import make_url

from app.addresses import address, broker_url, database_url, kafka_servers
from steps.context import YEAR_S, Timing
from tasks.services import SERVICES

PREFIX = "SAGASHOP_"
ENV_FILE = Path(".env")
ENV_FILE_ENCODING = "utf-8-sig"


class BadSettings(SystemExit):
    """Ends the program with one sentence that names the setting."""

    def __init__(self, sentence: str) -> None:
        super().__init__(sentence)
        if os.environ.get("SERVER_SOFTWARE", "").startswith("gunicorn"):
            print(sentence, file=sys.stderr)
            self.code = 3  # "failed to boot": on an ordinary exit, gunicorn starts another worker


def _stripe_url(text: str) -> str:
    return address(text, "https", "http").rstrip("/").removesuffix("/v1")


def _stripe_key(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[sr]k_\w+", key.get_secret_value(), re.ASCII):
        raise ValueError("use a secret or restricted key, which starts with sk_ or rk_")
    return key


def _publishable_key(key: str) -> str:
    if not re.fullmatch(r"pk_\w+", key, re.ASCII):
        raise ValueError("every shopper sees it, so use the publishable key, which starts with pk_")
    return key


def _site_url(url: str) -> str:
    return address(url, "https", "http")


def _smtp_url(url: SecretStr) -> SecretStr:
    return SecretStr(address(url.get_secret_value(), "smtp", "smtps", "smtp+starttls"))


def _sender(text: str) -> str:
    sender = parseaddr(text)[1]
    if not (text.isprintable() and sender.isascii() and re.fullmatch(r"\S+@[\w.-]+", sender)):
        raise ValueError("write it as shop@example.com or as Shop <shop@example.com>")
    return text


def _ca_file(file: Path) -> Path:
    try:
        ssl.create_default_context(cafile=(file := file.expanduser().resolve()))
    except OSError:
        raise ValueError("name a readable file of certificates in PEM format") from None
    return file


DatabaseUrl = Annotated[str, AfterValidator(database_url)]
BrokerUrl = Annotated[str, AfterValidator(broker_url)]
KafkaServers = Annotated[str, AfterValidator(kafka_servers)]
AnyCase = BeforeValidator(str.lower)


class Settings(BaseSettings, Timing):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file=ENV_FILE,
        env_file_encoding=ENV_FILE_ENCODING,
        env_ignore_empty=True,
        extra="ignore",
        hide_input_in_errors=True,
    )

    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = Path("instance")
    orders_db_url: DatabaseUrl | None = Field(None, repr=False)
    inventory_db_url: DatabaseUrl | None = Field(None, repr=False)
    payments_db_url: DatabaseUrl | None = Field(None, repr=False)
    sandbox_db_url: DatabaseUrl | None = Field(None, repr=False)
    added_db_urls: dict[str, DatabaseUrl] = Field({}, repr=False)  # see `load_settings`
    broker_url: BrokerUrl | None = Field(None, repr=False)
    broker_ca_file: Annotated[Path, AfterValidator(_ca_file)] | None = None
    kafka_servers: KafkaServers | None = None
    db_timeout_s: float = Field(10, ge=1, le=24 * 3600)
    task_timeout_s: float | None = Field(None, ge=1, le=YEAR_S)
    run_in_place: bool = True
    shed_load: bool = True
    min_backlog: int = Field(100, ge=1)
    refuse_fallbacks: bool = True
    trusted_proxies: int = Field(0, ge=0)
    secure_cookies: bool = False
    secret_key: SecretStr | None = None
    ops_token: SecretStr | None = None
    stripe_key: Annotated[SecretStr, AfterValidator(_stripe_key)] | None = None
    stripe_url: Annotated[str, AfterValidator(_stripe_url)] | None = None
    stripe_publishable_key: Annotated[str, AfterValidator(_publishable_key)] | None = None
    stripe_webhook_secret: SecretStr | None = None
    allow_live: bool = False
    smtp_url: Annotated[SecretStr, AfterValidator(_smtp_url)] | None = None
    mail_from: Annotated[str, AfterValidator(_sender)] = "shop@sagashop.invalid"
    site_url: Annotated[str, AfterValidator(_site_url)] | None = None
    log_format: Annotated[Literal["json", "text"], AnyCase] = "json"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"

    @model_validator(mode="before")
    @classmethod
    def blank_means_unset(cls, values: dict[str, Any]) -> dict[str, Any]:
        trimmed = {k: v.strip() if isinstance(v, str) else v for k, v in values.items()}
        return {name: value for name, value in trimmed.items() if value != ""}

    @model_validator(mode="after")
    def times_fit_together(self) -> Self:
        for shorter, longer in (
            ("provider_timeout_s", "visibility_timeout_s"),
            ("resend_after_s", "hold_s"),
        ):
            if getattr(self, shorter) >= getattr(self, longer):
                raise ValueError(f"set {PREFIX}{shorter.upper()} below {PREFIX}{longer.upper()}")
        return self

    @model_validator(mode="after")
    def debezium_sends_every_row(self) -> Self:
        if self.kafka_servers:
            if not (self.orders_db_url or "").startswith("postgresql"):
                raise ValueError(f"{PREFIX}KAFKA_SERVERS needs {PREFIX}ORDERS_DB_URL on PostgreSQL")
            self.publish_after_commit = False  # or every message would be sent twice
        return self

    @model_validator(mode="after")
    def stripe_is_meant(self) -> Self:
        key = self.stripe_key.get_secret_value() if self.stripe_key else None
        if self.stripe_url and not key:
            raise ValueError(f"{PREFIX}STRIPE_URL needs {PREFIX}STRIPE_KEY as well")
        if self.is_live and not self.allow_live:
            raise ValueError(
                f"{PREFIX}STRIPE_KEY is not a test key; to move real money, "
                f"set {PREFIX}ALLOW_LIVE=true"
            )
        public = self.stripe_publishable_key
        if key and public and self.is_live == public.startswith("pk_test_"):
            raise ValueError(
                f"{PREFIX}STRIPE_KEY and {PREFIX}STRIPE_PUBLISHABLE_KEY "
                "must both be test keys, or both be live keys"
            )
        return self

    @property
    def is_live(self) -> bool:
        """Whether real money moves."""
        key = self.stripe_key and self.stripe_key.get_secret_value()
        return bool(key and not key.startswith(("sk_test_", "rk_test_")))

    @property
    def uses_sandbox(self) -> bool:
        """Whether the sandbox's database is needed, for its provider or for its mailbox."""
        return not (self.stripe_key and self.smtp_url)

    @property
    def task_limit_s(self) -> float:
        """By default, time for a step's few calls to the provider to time out one by one."""
        return self.task_timeout_s or max(5 * self.provider_timeout_s, 5 * self.db_timeout_s)

    def given(self, name: str) -> object:
        """A setting by its name, which may be that of an added service's database."""
        return getattr(self, name, None) or self.added_db_urls.get(name)

    def database_url(self, name: str) -> str:
        """The address that was set, or else a SQLite file in the data folder."""
        if url := self.given(f"{name}_db_url"):
            return str(url)
        self.data_dir.mkdir(parents=True, exist_ok=True)
        file = self.data_dir.resolve() / f"{name}.sqlite"
        return make_url("sqlite://").set(database=str(file)).render_as_string()


def load_settings() -> Settings:
    """A service that is added to tasks/services.py has SAGASHOP_<NAME>_DB_URL with no edit here."""
    ours = {
        name.lower().removeprefix(PREFIX.lower()): value.strip()
        for name, value in (*_env_file().items(), *os.environ.items())
        if value and name.upper().startswith(PREFIX)
    }
    added = {f"{name}_db_url" for name in SERVICES} - Settings.model_fields.keys()
    _refuse_misspellings(ours, known=[*Settings.model_fields, *added])
    try:
        return Settings(added_db_urls={name: ours[name] for name in added if ours.get(name)})
    except ValidationError as error:
        first = error.errors()[0]
        name = f"{PREFIX}{str(first['loc'][-1]).upper()}" if first["loc"] else "A setting"
        cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise BadSettings(f"{name} is wrong: {cause}.") from None


def _env_file() -> dict[str, str | None]:
    """The library skips a line that it cannot read, and the default would then apply unseen."""
    if not ENV_FILE.is_file():
        return {}
    try:
        text = ENV_FILE.read_text(ENV_FILE_ENCODING)
    except UnicodeError:
        text = "\0"
    if "\0" in text:  # UTF-16, as PowerShell's `>` writes it, may decode without an error
        raise BadSettings(f"{ENV_FILE} cannot be read: save it as UTF-8.")
    for line in parse_stream(StringIO(text)):
        meant = line.original.string if line.error else line.key or ""
        name = re.search(rf"{PREFIX}[A-Z_]+", meant.upper())
        if name and (line.value is None or not meant.upper().startswith(PREFIX)):
            raise BadSettings(f"{name[0]} is wrong in {ENV_FILE}: write it as {name[0]}=value.")
    return dotenv_values(stream=StringIO(text))


def _refuse_misspellings(names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known and (near := get_close_matches(name, known, n=1, cutoff=0.8)):
            wrong, right = PREFIX + name.upper(), PREFIX + near[0].upper()
            raise BadSettings(f"{wrong} is not a setting: did you mean {right}?")
