"""`/lab/simulator`: the same fault before and after a lesson, one message at a time."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from flask import Blueprint, render_template, request

from app.web.problems import Problem
from tasks.services import SERVICES
from workshop.course import stages
from workshop.course.catalogue import CourseError, Lesson, find, numbered
from workshop.course.stages import Stage
from workshop.lab import histories
from workshop.lab.scenarios import SCENARIOS as EXPLORED
from workshop.pages.stories import STORIES
from workshop.pages.subprocesses import simulated, two_phase_commit_and_saga

SCENARIOS = {each.name: each.label for each in EXPLORED}
# What the page opens with: a scenario and a fault that do damage before the lesson and none after.
SUGGESTED = {
    "01_transaction": ("declined", ""),
    "02_database_per_service": ("slow-card", ""),
    "03_compensation": ("declined", ""),
    "04_celery_chain": (
        "paid",
        "charge_card crashes before asking the provider to charge the card",
    ),
    "05_outbox": ("paid", "buy finds the broker down when sending take_stock"),
    "06_idempotent_steps": ("paid", "charge_card arrives twice"),
    "07_idempotency_keys": ("paid", "buy arrives twice"),
    "08_saga_state": ("revived", ""),
    "09_timeout_sweep": ("paid", "charge_card is lost"),
    "10_retries": ("paid", "charge_card fails once at asking the provider to charge the card"),
    "11_late_messages": (
        "paid",
        "take_stock stalls before writing to inventory, while the sweep finds the deadline passed",
    ),
    "12_isolation": ("late-cancel", ""),
    "13_reservations": ("timely-cancel", ""),
    "14_pivot": ("paid", "send_confirmation is lost"),
    "15_observability": ("traced", ""),
    "16_poison_messages": ("bad-row", ""),
    "17_waiting": ("at-the-bank", ""),
    "18_refunds": ("refund-reply-lost", ""),
    "19_reconciliation": ("refund-forgotten", ""),
}
LANES = ("web", "beat", "broker", *SERVICES, "provider", "mail server")

blueprint = Blueprint("simulator", __name__)


@blueprint.get("/lab/simulator")
def page() -> str:
    lesson = _chosen_lesson()
    scenario, fault = SUGGESTED.get(lesson.id, ("paid", ""))
    if request.args.get("scenario") or request.args.get("fault"):
        scenario, fault = request.args.get("scenario") or scenario, request.args.get("fault", "")
    if schedule := request.args.get("schedule", "").strip():
        scenario, slash, steps = schedule.partition("/")
        fault = slash + steps
    scenarios = SCENARIOS | {name: story.label for name, story in STORIES.items()}
    if histories.is_a_history(scenario):
        scenarios[scenario] = "A generated history"
    if scenario not in scenarios:
        raise Problem(422, "scenario", f"choose one of {', '.join(scenarios)}")
    names = "before", _right_side(lesson)
    if fault.startswith("/"):  # its points are numbered as in the code on the right
        fault = simulated(Stage(lesson, names[1]), scenario, fault).get("met") or fault
    with ThreadPoolExecutor() as pool:
        sides = list(pool.map(lambda name: simulated(Stage(lesson, name), scenario, fault), names))
    return render_template(
        "workshop/simulator.html",
        lessons=numbered(),
        lesson=lesson,
        scenarios=scenarios,
        scenario=scenario,
        faults=_by_task([*(each for side in sides for each in side.get("faults", ())), fault]),
        fault=fault,
        key_steps=_key_steps(sides),
        lanes=_lanes(sides),
        sides=dict(zip(names, sides, strict=True)),
    )


@blueprint.route("/lab/two-phase-commit", methods=["GET", "POST"])
def two_phase_commit() -> str:
    told = two_phase_commit_and_saga() if request.method == "POST" else None
    return render_template("workshop/two_phase_commit.html", told=told)


def _chosen_lesson() -> Lesson:
    running = stages.active()
    usual = running.lesson.id if running and running.lesson.number else "outbox"
    try:
        lesson = find(request.args.get("lesson", usual))
    except CourseError as error:
        raise Problem(404, "lesson", str(error).rstrip(".")) from None
    if not lesson.number:
        raise Problem(422, "lesson", "the simulator runs the numbered lessons, not the electives")
    return lesson


def _right_side(lesson: Lesson) -> str:
    """Whoever is running their own copy of this lesson wants to see that, not the solution."""
    usual = "mine" if stages.active() == Stage(lesson, "mine") else "after"
    return "mine" if request.args.get("right", usual) == "mine" else "after"


def _lanes(sides: list[dict[str, Any]]) -> list[str]:
    """The same on both sides, so that the eye can compare them."""
    scenes = [scene for side in sides for scene in side.get("scenes", ())]
    seen = {scene[role] for scene in scenes for role in ("actor", "peer")}
    return [lane for lane in LANES if lane in seen]


def _key_steps(sides: list[dict[str, Any]]) -> list[int]:
    """Where Skip stops: at a fault, at the first thing to happen after a wait, and at each end."""
    steps = set()
    for scenes in filter(None, (side.get("scenes") for side in sides)):
        steps.add(len(scenes))
        said = set()  # a run that goes round and round is stopped in once
        for number, scene in enumerate(scenes, 1):
            if (scene["kind"] == "fault" or scene["pause"]) and scene["text"] not in said:
                steps.add(number)
                said.add(scene["text"])
    return sorted(steps)


def _by_task(faults: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for fault in dict.fromkeys(filter(str.strip, faults)):
        groups.setdefault(fault.split()[0], []).append(fault)
    return groups
