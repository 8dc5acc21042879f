"""Listening to every library, from before the first test until after the last."""

from collections.abc import Callable
from contextlib import ExitStack

from sagalab.runtime.watch import installed
from sagalab.survey.watching import deliveries, files, messages, mocks, originals
from sagalab.survey.watching.copy import Copy, Scene


class Listeners:
    """They change nothing while the suite itself runs. The lists hold what each ORM needs done."""

    def __init__(self, stack: ExitStack) -> None:
        self.after_fixture: list[Callable[[], None]] = []
        self.before_trial: list[Callable[[Scene], None]] = []
        self.after_copy: list[Callable[[Copy], None]] = []
        deliveries.listen(stack)
        messages.listen(stack)
        mocks.listen(stack)
        originals.listen(stack)
        files.listen()
        if installed("django"):
            from sagalab.survey.watching import with_django

            with_django.listen(stack)
            self.after_fixture.append(with_django.after_fixture)
        if installed("sqlalchemy"):
            from sagalab.survey.watching.with_sqlalchemy import Transactions

            transactions = Transactions(stack)
            self.before_trial.append(transactions.before_trial)
            self.after_copy.append(transactions.after_copy)
