"""The lab: a Celery app in one process, with a fake clock and a fault at every point.

`api.py` lists all that is public. Import it from here: `from sagalab import LabError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sagalab.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """pytest imports this package in every run, so the lab is loaded only once it is used."""
        if name == "__all__" or not name.startswith("_"):
            api = import_module("sagalab.api")
            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'sagalab' has no attribute {name!r}")
