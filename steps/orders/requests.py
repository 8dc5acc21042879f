"""What a customer may ask for, and what they are told."""

import re
from collections import Counter
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    EmailStr,
    Field,
    GetPydanticSchema,
    field_validator,
)
from pydantic_core.core_schema import no_info_after_validator_function

from steps.orders.models import OrderStatus
from steps.outcomes import Reason

STOREFRONT = "storefront"  # owns the idempotency keys of carts
MAX_LINES = 100
MAX_QUANTITY = 1000
MIN_TOTAL_CENTS = 50
MAX_TOTAL_CENTS = 99_999_999


def text_like(pattern: str, rule: str) -> Any:
    """Trimmed text that fits a pattern. A refusal gives the rule in words."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text := text.strip()):
            raise ValueError(f"it must be {rule}")
        return text

    schema = {"type": "string", "pattern": rf"^\s*{pattern}\s*$", "description": f"{rule}."}
    return GetPydanticSchema(
        lambda kind, handler: no_info_after_validator_function(check, handler(kind)),
        lambda _schema, _handler: dict(schema),
    )


Sku = Annotated[
    str,
    text_like(
        "[A-Za-z0-9][A-Za-z0-9._-]{0,39}",
        "1 to 40 letters, digits, dots, dashes or underscores, starting with a letter or digit",
    ),
    AfterValidator(str.upper),
]
PaymentMethod = Annotated[
    str, text_like("[A-Za-z0-9_]{1,255}", "1 to 255 letters, digits or underscores")
]


class BadOrder(Exception):
    """A request that is well formed, but cannot be carried out."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field, self.cause = field, cause


class Conflict(BadOrder):
    """A request that would be right, if the shop's records were not as they are now."""


class WrongTotal(Conflict):
    """The customer agreed to another total, most likely before a price changed."""

    def __init__(self, expected_cents: int, total_cents: int) -> None:
        super().__init__("expected_total_cents", f"the total is now {total_cents} cents")
        self.expected_cents, self.total_cents = expected_cents, total_cents


class ItemRequest(BaseModel, frozen=True, extra="forbid"):
    sku: Sku = Field(examples=["MUG"])
    quantity: int = Field(ge=1, le=MAX_QUANTITY, strict=True)


class OrderRequest(BaseModel, frozen=True, extra="forbid"):
    email: Annotated[EmailStr, AfterValidator(str.lower)]
    items: list[ItemRequest] = Field(min_length=1, max_length=MAX_LINES)
    payment_method: PaymentMethod = Field(examples=["pm_card_visa"])
    expected_total_cents: int | None = Field(None, ge=0, strict=True)

    @field_validator("items")
    @classmethod
    def one_line_for_each_product(cls, items: list[ItemRequest]) -> list[ItemRequest]:
        totals: Counter[str] = Counter()
        for item in items:
            totals[item.sku] += item.quantity
            if totals[item.sku] > MAX_QUANTITY:
                raise ValueError(f"the lines for {item.sku} add up to more than {MAX_QUANTITY}")
        return [ItemRequest(sku=sku, quantity=totals[sku]) for sku in sorted(totals)]

    @property
    def key_owner(self) -> str:
        """Two customers may choose the same idempotency key, so each key has an owner."""
        return self.email

    @property
    def fingerprint(self) -> str:
        """Equal for two requests that mean the same, however their JSON was written."""
        return sha256(self.model_dump_json(exclude_none=True).encode()).hexdigest()


class ItemReply(BaseModel, frozen=True, from_attributes=True):
    sku: str
    name: str
    quantity: int
    price_cents: int


class NextAction(BaseModel, frozen=True):
    url: str = Field(description="Send the customer here. They come back to the order's page.")
    expires_at: datetime = Field(description="The order is cancelled if they have not by then.")


class OrderReply(BaseModel, frozen=True):
    id: str
    status: OrderStatus
    reason: Reason | None
    total_cents: int
    items: list[ItemReply]
    next_action: NextAction | None = None  # while the order waits for its customer
    refunded_cents: int = 0


class Placed(BaseModel, frozen=True):
    order: OrderReply
    replayed: bool = False  # this is the stored reply to an earlier request
