"""Runs one row in the lab, by replaying the schedule that has its fault."""

from celery import Celery, signals

from sagalab import Lab, LabError
from tests.sagalab.conformance.small_app import LONG_S, SIGNALS, SmallApp


class Service:
    def call(self, act):
        act()


def outcome(row, folder, broker_url):
    """A fault that the lab does not offer has to be one that changes nothing on a real worker."""
    if row.fault:
        try:
            return _replay(row, f"row/{row.fault}@subject.{row.place}.1", folder, broker_url)
        except LabError as error:
            if "never gives the fault" not in str(error):
                raise
    return _replay(row, "row", folder, broker_url)


def _replay(row, schedule, folder, broker_url):
    lab, seen = Lab("row", replay=schedule), []
    celery = Celery(broker=broker_url, backend="redis://", set_as_current=False, fixups=[])
    if row.fault == "redeliver":
        celery.conf.broker_transport_options = {"visibility_timeout": LONG_S / 2}
    (folder / f"{row.name}.db").unlink(missing_ok=True)
    app = SmallApp(celery, folder, row, lab.remote(Service(), name="service"))
    try:
        lab.explore(celery, [app.send], lambda: seen.append(app.outcome()))
    finally:
        for name in SIGNALS:
            getattr(signals, name).disconnect(app.hear, sender=app.subject)
    return seen[-1]
