"""The effects by which a test of the shop names a fault."""

from sagalab import COMMIT as COMMIT
from sagalab import PUBLISH as PUBLISH
from sagalab import TRANSACTION as TRANSACTION
from sagalab import WRITE as WRITE
from sagalab import Effect as Effect

# The shop's commits.
ORDER_SAVED = Effect("ORDER_SAVED")
ORDER_CONFIRMED = Effect("ORDER_CONFIRMED")
ORDER_CANCELLED = Effect("ORDER_CANCELLED")
STOCK_TAKEN = Effect("STOCK_TAKEN")  # fewer are available
STOCK_RETURNED = Effect("STOCK_RETURNED")  # more are available

# The shop's remote calls.
CARD_TRIED = Effect("CARD_TRIED")  # charge or confirm
MONEY_TAKEN = Effect("MONEY_TAKEN")  # charge or capture
MONEY_RETURNED = Effect("MONEY_RETURNED")  # refund or cancel
MAIL_SENT = Effect("MAIL_SENT")
