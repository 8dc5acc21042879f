"""Finding a run in which the learner's code does damage that the solution avoids."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import sagalab
from workshop.course.judging.bench import Bench, task_of
from workshop.course.judging.trials import Trial, trials
from workshop.course.judging.yardstick import Yardstick
from workshop.course.results import Breach, traceback_of
from workshop.course.stages import Stage
from workshop.lab.histories import events_of, history
from workshop.lab.histories.setbacks import SETBACKS
from workshop.lab.scenarios import open_shop

NOT_REPEATED = (
    "This run went wrong once, and not when it was played again. "
    "Does your code keep something in a global variable, and not in a database?"
)


def first_breach(stage: Stage, progress: Callable[[], object] = lambda: None) -> Breach | None:
    """The stage must be active. `progress` is called for each run that holds."""
    files = {str(stage.source(path)) for path in stage.lesson.files}
    with Yardstick(stage.lesson) as yardstick, sagalab.quietly(), open_shop() as shop:
        judge = Judge(Bench(shop, files), yardstick)
        for trial in trials(judge.bench):
            if judge.damage(trial):
                return judge.told(judge.shortest(trial), stage)
            progress()
    return None


@dataclass
class Judge:
    bench: Bench
    yardstick: Yardstick

    def damage(self, trial: Trial) -> set[str]:
        """The kinds that count against the learner."""
        scenario, option = trial
        plain = self.bench.outcome(scenario)
        kinds = plain.kinds
        if option:  # what is done without the fault has been judged without it
            kinds = self.bench.outcome(scenario, option.step).kinds - kinds
        if not kinds:
            return set()
        fault = option and self.bench.likenesses(scenario, option)
        return self.yardstick.avoided(scenario.name, fault, kinds, plain.struck)

    def shortest(self, trial: Trial) -> Trial:
        """Leave out one event after another, for as long as the same damage is done."""
        kinds = self.damage(trial)
        while shorter := next((t for t in self._shorter(trial) if kinds & self.damage(t)), None):
            trial = shorter
        return trial

    def _shorter(self, trial: Trial) -> Iterator[Trial]:
        scenario, option = trial
        events = events_of(scenario)
        for number in range(len(events) if len(events) > 1 else 0):
            shorter = history(events[:number] + events[number + 1 :])
            yield shorter, None
            for each in self.bench.outcome(shorter).options if option else ():
                if option and _is_the_same(each, option):
                    yield shorter, each

    def told(self, trial: Trial, stage: Stage) -> Breach:
        scenario, option = trial
        kinds = self.damage(trial)
        run = self.bench.told(scenario, option and option.step)
        damage = [each for each in dict.fromkeys(run.damage) if each.kind in kinds]
        if harm := [each for each in damage if each.kind not in SETBACKS]:
            damage = harm  # a setback beside it would only distract
        verdict = "\n".join(f"{kind.capitalize()}: {text.rstrip('.')}." for kind, text in damage)
        label = getattr(scenario, "label", scenario.name)
        lines = [*run.lines, *(rule.line for rule in self.bench.shop.scheduler.rules)]
        return Breach(
            schedule=sagalab.write_schedule(scenario, run.schedule),
            title=f"{label}: {option.label}" if option else label,
            story=self.bench.shop.history.story(),
            verdict=verdict or NOT_REPEATED,
            line=next((line for line in lines if stage.lesson.id in line), ""),
            traceback=traceback_of(run.errors),
        )


def _is_the_same(one: sagalab.Option, other: sagalab.Option) -> bool:
    """Leaving an event out renumbers the points after it."""
    return (one.what, task_of(one), one.point) == (other.what, task_of(other), other.point)
