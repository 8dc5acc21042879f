"""The switches of the Live page. Each is a flag that some process of `up` obeys."""

from dataclasses import dataclass

from tasks.broker import QUEUES
from workshop import flags


@dataclass(frozen=True)
class Switch:
    group: str
    flag: str
    breaks: str  # the button's words while the switch is off
    state: str = ""  # what is so while it is on; nothing, if it acts at once
    mends: str = ""  # the button's words while it is on


SWITCHES = (
    Switch(
        "Worker", flags.WORKER_DEAD, "Kill the worker", "The worker is dead", "Start the worker"
    ),
    *(
        Switch(
            "Worker",
            flags.stopped(name),
            f"Stop {name}",
            f"The {name} service is stopped",
            f"Start {name}",
        )
        for name in QUEUES
    ),
    Switch(
        "Broker",
        flags.BROKER_DOWN,
        "Take the broker down",
        "The broker is down",
        "Bring the broker back",
    ),
    Switch("Broker", flags.BROKER_WIPE, "Wipe the broker"),
    Switch(
        "Broker",
        flags.DUPLICATE,
        "Deliver the next message twice",
        "The next message will come twice",
        "Deliver it once",
    ),
    Switch(
        "Provider",
        flags.PROVIDER_SLOW,
        "Make the provider slow",
        "The provider is slow to reply",
        "Make the provider quick",
    ),
    Switch(
        "Provider",
        flags.LOSE_REPLY,
        "Lose the next reply",
        "The provider's next reply will be lost",
        "Let the reply arrive",
    ),
)


def offered(raised: flags.Flags) -> dict[str, Switch]:
    """A broker that the user has set is not ours to stop or wipe."""
    barred = () if flags.OWN_BROKER in raised else (flags.BROKER_DOWN, flags.BROKER_WIPE)
    return {switch.flag: switch for switch in SWITCHES if switch.flag not in barred}


def mend_all(raised: flags.Flags) -> None:
    for switch in SWITCHES:
        raised.lower(switch.flag)
    raised.lower(flags.STRUCK)
    raised.ask_supervisor()
