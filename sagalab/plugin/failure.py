"""The message of a failed search."""

import inspect
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from textwrap import fill, indent
from typing import Any

from sagalab.plugin.advice import advice
from sagalab.plugin.report import Report
from sagalab.plugin.trial import Trial
from sagalab.runtime import frames
from sagalab.search.schedules import Option, Run

OTHERS_SHOWN = 8


def message(
    run: Run[Trial],
    name: str,
    usual: list[str],
    report: Report,
    others: list[str],
    svg: Path | None,
) -> str:
    parts = [run.damage[0].text, story(run, name, svg)]
    if cause := run.simulation.failure:
        parts[-1] += f"\n\nThen the check at {frames.place(frames.of_error(cause))} fails."
    parts += [f"No fault explains this exception:\n{each.traceback}" for each in run.errors[:2]]
    if pattern := advice(run, usual):
        parts.append(fill(f"What usually mends it: {pattern}", 92, break_long_words=False))
    drawing = "" if svg else "\nAdd --sagalab-svg=FOLDER to draw it."
    parts += [f"Replay it with: --sagalab-replay={name}{drawing}", str(report)]
    if others:
        more = [f"and {len(others) - OTHERS_SHOWN:,} more"] * (len(others) > OTHERS_SHOWN)
        parts[-1] += "\nAlso broken:\n" + indent("\n".join(others[:OTHERS_SHOWN] + more), "  ")
    return "\n\n".join(parts)


def story(run: Run[Trial], name: str, svg: Path | None) -> str:
    faults = [
        f"Fault: {option.label}, at {line or _definition(run.simulation, option)}"
        for option, line in zip(run.taken, run.simulation.places, strict=True)
    ]
    unusual = "+" in run.scenario.name
    none = "No fault, only another order of arrival." if unusual else "No fault at all."
    text = "\n".join([*(faults or [none]), "", run.simulation.history.story()])
    if svg:
        svg.mkdir(parents=True, exist_ok=True)
        file = svg / (re.sub(r"[^\w.+-]", "_", name)[:200] + ".svg")
        verdict = run.damage[0].text.partition("\n")[0] if run.damage else ""
        file.write_text(run.simulation.history.svg(run.title, verdict), encoding="utf-8")
        text += f"\n\nDrawn in {file}"
    return text


def _definition(trial: Trial, option: Option) -> str:
    """No line has run yet at a delivery, so this gives the function's first."""
    name = option.step.place.rsplit(".", 2)[0]
    functions: list[Any] = [
        *(each for number, each in enumerate(trial.plan.when) if trial.name_of(number) == name),
        *(task.run for key, task in trial.plan.celery.tasks.items() if key.endswith(name)),
    ]
    for function in functions:
        while isinstance(function, partial):
            function = function.func
        with suppress(AttributeError):
            code = inspect.unwrap(function).__code__
            return frames.file_and_line(code.co_filename, code.co_firstlineno)
    return "a place outside the app's code"
