"""The gates that run tests: red before, green after, and each other answer as it deserves."""

from dataclasses import replace
from pathlib import Path

from authoring import answers
from authoring.verify.findings import Findings
from workshop.course import verdict
from workshop.course.catalogue import Answer, CourseError, Lesson, find, numbered
from workshop.course.check import Verdict
from workshop.course.results import Result, Run
from workshop.course.runs import run_tests
from workshop.course.stages import Stage

SMOKE = Path(__file__).with_name("smoke.py")
NOT_A_REASON = (
    "ImportError",
    "ModuleNotFoundError",
    "NameError",
    "UnboundLocalError",
    "SyntaxError",
)


def before(lesson: Lesson) -> Findings:
    """Each marked test is red, for its reason. Each guard is green."""
    run = run_tests(Stage(lesson, "before"), [lesson.folder, SMOKE], one_of_many=True)
    found = _ran(run, "before")
    if run.broken:
        return found
    for test in run.tests:
        if problem := _wrong_before(test):
            found.problems.append(f"before: {test.name} {problem}")
    own = replace(run, tests=[test for test in run.tests if test.file != str(SMOKE)])
    if not (run.skipped or any(test.red_before for test in own.tests)):
        found.problems.append("before: no test is marked red_before")
    if own.failed and not (found.problems or found.skipped):
        found.facts.append(f"{len(own.failed)} of {len(own.tests)} red before")
        found += _quoted(lesson, own)
    return found


def after(lesson: Lesson) -> Findings:
    """Every test so far is green, but for the declared holes, which must really fail."""
    so_far = [each for each in numbered() if each.id < lesson.id] if lesson.number else []
    files = [*(each.folder for each in (*so_far, lesson)), SMOKE]
    run = run_tests(Stage(lesson, "after"), files, one_of_many=True)
    found = _ran(run, "after")
    if run.broken:
        return found
    holes = {
        hole.test
        for breaker in (*so_far, lesson)
        for hole in breaker.holes
        if lesson.id < find(hole.mended_by).id
    }
    for test in run.failed:
        if test.function not in holes or _did_not_run(test):
            found.problems.append(f"after: {test.name} fails: {_why(test)}")
    for name in sorted(holes - {test.function for test in (*run.failed, *run.skipped)}):
        found.problems.append(f"after: {name} is declared a hole, but does not fail")
    open_holes = f" ({len(holes)} open)" if holes else ""
    green = sum(test.file != str(SMOKE) for test in run.passed)
    found.facts.append(f"{green} green after{open_holes}")
    return found


def wrong_answer(lesson: Lesson, answer: Answer) -> Findings:
    try:
        return rightly_red(lesson, answer, answers.judged(lesson, answer))
    except CourseError as error:
        return Findings([f"wrong answer {answer.name!r}: {error}"])


def rightly_red(lesson: Lesson, answer: Answer, judged: Verdict) -> Findings:
    label = f"wrong answer {answer.name!r}"
    found = _ran(run := judged.run, label)
    if judged.is_green:
        found.problems.append(f"{label}: every test passes, so none catches it")
    elif does_not_run(run):
        found.problems.append(f"{label}: is red only because it does not run: {_told(lesson, run)}")
    elif (run.failed or run.breach) and answer.shows not in (told := _told(lesson, run)):
        found.problems.append(f"{label}: its verdict does not show {answer.shows!r}: {told}")
    return found


def correct_answer(lesson: Lesson, answer: Answer) -> Findings:
    label = f"correct answer {answer.name!r}"
    try:
        judged = answers.judged(lesson, answer)
    except CourseError as error:
        return Findings([f"{label}: {error}"])
    found = _ran(run := judged.run, label)
    if run.failed or run.breach:
        found.problems.append(f"{label}: is red: {_told(lesson, run)}")
    return found


def does_not_run(run: Run) -> bool:
    """Whether the red is for a slip, such as an unknown name, which proves nothing of a test."""
    last_line = run.breach.traceback.strip().rpartition("\n")[2] if run.breach else ""
    return any(map(_did_not_run, run.failed)) or last_line.startswith(NOT_A_REASON)


def _told(lesson: Lesson, run: Run) -> str:
    if run.breach:
        return verdict.story_of(lesson, run.breach)
    first = run.failed[0]
    return "\n".join(filter(None, [f"{first.name}: {_why(first)}", first.story, first.traceback]))


def _ran(run: Run, label: str) -> Findings:
    if run.broken:
        detail = run.broken if run.blame else f"{run.broken}\n{run.output.strip()[-1500:]}"
        where = f"{verdict.shown(run.blame.file)}, line {run.blame.line}: " if run.blame else ""
        return Findings([f"{label}: the tests could not run: {where}{detail}"])
    return Findings(skipped=[test.message for test in run.skipped])


def _wrong_before(test: Result) -> str | None:
    if test.outcome == "skipped":
        return None
    if test.red_before is None:
        return f"is a guard, but fails: {_why(test)}" if test.outcome == "failed" else None
    if test.outcome == "passed":
        return "already passes: is the starter solved?"
    if _did_not_run(test) or not test.red_before or test.red_before not in test.message:
        return f"is red for the wrong reason: not {test.red_before!r} but {_why(test)}"
    return None


def _did_not_run(test: Result) -> bool:
    slip = test.blame.error.partition(":")[0] if test.blame else None
    return test.phase == "setup" or test.error_type in NOT_A_REASON or slip in NOT_A_REASON


def _why(test: Result) -> str:
    slip = f" (after {test.blame.error})" if test.blame else ""
    return f"{test.error_type}: {' '.join(test.message.split())[:300]}{slip}"


def _quoted(lesson: Lesson, run: Run) -> Findings:
    """The README's red output and diagram, as this very run gives them."""
    found = Findings()
    files = [f"work/{lesson.id}/{path}" for path in lesson.files]
    output = verdict.red(lesson, run, files, "python run.py", untouched=True)
    if not output.isascii():
        found.problems.append("the red output is not plain ASCII")
    found.blocks[lesson.readme, "red"] = f"```text\n{output}\n```"
    if svg := run.failed[0].svg:
        found.generated[lesson.folder / "failure.svg"] = svg
    elif lesson.number:
        found.problems.append("the first red test leaves no history to draw")
    return found
