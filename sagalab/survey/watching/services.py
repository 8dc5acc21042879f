"""The calls that the lab's services room intercepts, and the locks of its real databases.

Both put their questions to the running process. Here that is a copy of a task, with no scheduler.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from sagalab.faults import Point
from sagalab.runtime.execution import Died, outside
from sagalab.runtime.watch import current_watch, shielded
from sagalab.services import mail
from sagalab.services.calls import Call
from sagalab.survey.watching import acts, stores
from sagalab.survey.watching.acts import Act, Role
from sagalab.survey.watching.copy import Copy
from sagalab.survey.watching.mocks import RAN_OUT


def listen(stack: ExitStack) -> None:
    if "redis.client" in sys.modules:
        stores.listen_to_redis(stack)
    if "django.core.cache" in sys.modules:
        stores.listen_to_the_cache(stack)


class Answers:
    def __init__(self, copy: Copy) -> None:
        self.copy = copy

    @property
    def ended(self) -> BaseException | None:
        return self.copy.ended

    def ask(self, method: str, args: tuple[Any, ...]) -> Any:
        if self.copy.ended:
            raise Died
        answer: Callable[..., Any] = getattr(self, f"_{method}", lambda *_: None)
        return answer(*args)

    def _call(self, point: Point) -> None:
        self.copy.before("call", point.doing)

    def _returned(self, *_: object) -> None:
        call, answer, error = current_watch[-1].calls.pop()
        status = getattr(answer, "status_code", None) or getattr(answer, "status", None)
        status, scene = status if isinstance(status, int) else 0, self.copy.scene
        with shielded():
            act = _act_of(call)
        # A cassette or a list of answers that is used up fails, where the service would not.
        has_worked = scene and any(each.subject == act.subject for each in scene.acts)
        is_second = has_worked and act.subject not in self.copy.reach
        if isinstance(error, RAN_OUT) or (is_second and (error or status >= 500)):
            self.copy.doubt(f"the mock of {call.name} has no answer for a second run")
        elif error or status >= 400:
            self.copy.tell(f"called {call.name}, which failed", peer=call.service)
            return
        self.copy.acted(act, f"called {call.name}{call.arguments}", call.service)

    def _note(self, text: str, *_: object) -> None:
        if text.startswith("waits for"):
            self.copy.tell(text, peer="database")
            self.copy.waited_at = self.copy.writing

    def _wait(self, ready: Callable[[], bool]) -> bool:
        scene = self.copy.scene
        return bool(scene and outside(partial(scene.strands.wait, ready)))

    def _wake(self, *_: object) -> None:
        if self.copy.scene:
            outside(self.copy.scene.strands.wake)


def _act_of(call: Call) -> Act:
    sent = call.sent
    if call.service == mail.SERVER:
        return Act("connections", Role.READS) if call.reads else Act("mails", Role.ADDS)
    if "operation" in sent:
        act = acts.of_function(
            f"{call.service}.{sent['operation'][0].lower()}{sent['operation'][1:]}",
            {"url": sent.get("url"), **sent},
        )
        return act._replace(role=Role.READS) if call.reads else act
    method, _, address = call.name.partition(" ")
    return acts.of_request(method, address, sent)
