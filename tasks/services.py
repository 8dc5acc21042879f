"""Each service, and where it keeps its parked messages and count of deaths."""

from typing import NamedTuple

from steps.database import Database
from steps.inventory.models import inventory
from steps.orders.models import orders
from steps.payments.models import payments
from steps.tables import DeadLetterColumns, DeathColumns


class Service(NamedTuple):
    database: Database
    dead_letters: type[DeadLetterColumns]
    deaths: type[DeathColumns]


SERVICES = {
    each.name: Service(each, each.model_with(DeadLetterColumns), each.model_with(DeathColumns))
    for each in (orders, inventory, payments)
}


def service_of(task_name: str) -> Service:
    return SERVICES.get(task_name.partition(".")[0], SERVICES["orders"])
