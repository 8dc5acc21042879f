"""`/lessons`: the lessons' own files as pages, with the learner's progress."""

import posixpath
from functools import partial
from pathlib import Path

from flask import Blueprint, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from app.web.problems import Problem, answer
from workshop.course import progress
from workshop.course.catalogue import ROOT, CourseError, Lesson, find, lessons
from workshop.course.solutions import solution_diff
from workshop.course.stages import work_folder
from workshop.pages import markdown

SHOWN = (".md", ".svg", ".png")
USUAL_ADDRESS = "http://127.0.0.1:8000"  # as the files give it, since they are also read elsewhere

blueprint = Blueprint("course", __name__)


@blueprint.get("/lessons")
def index() -> str:
    return render_template("workshop/lessons.html", lessons=lessons(), status=_status)


@blueprint.get("/lessons/<name>")
def lesson(name: str) -> str:
    chosen, every = find(name), lessons()
    place = every.index(chosen)
    return render_template(
        "workshop/lesson.html",
        lesson=chosen,
        status=_status(chosen),
        text=_rendered(chosen.readme),
        diff=markdown.code(solution_diff(chosen), "diff"),
        previous=every[place - 1] if place else None,
        following=next(iter(every[place + 1 :]), None),
    )


@blueprint.get("/lessons/files/<path:path>")
def file(path: str) -> ResponseReturnValue:
    """A diagram, or a page of the docs that a lesson links to."""
    if not (found := _shown_files().get(path)):
        raise Problem(404, "path", "the course has no such file")
    if found.suffix == ".md":
        return render_template("workshop/page.html", text=_rendered(found), title=found.stem)
    return send_file(found, {".svg": "image/svg+xml", ".png": "image/png"}[found.suffix])


@blueprint.errorhandler(CourseError)
def course_error(error: CourseError) -> ResponseReturnValue:
    return answer(Problem(404, "lesson", str(error).rstrip(".")))


def _shown_files() -> dict[str, Path]:
    folders = [ROOT / "docs", *(each.folder for each in lessons())]
    files = (file for folder in folders for file in folder.glob("*") if file.suffix in SHOWN)
    return {file.relative_to(ROOT).as_posix(): file for file in files}


def _rendered(file: Path) -> Markup:
    if not file.is_file():
        raise CourseError(f"{file.parent.name} has no {file.name}.")
    folder = file.parent.relative_to(ROOT).as_posix()
    here = request.host_url.rstrip("/")  # the guard has let only loopback through
    text = file.read_text("utf-8-sig").replace(USUAL_ADDRESS, here)
    return markdown.render(text, partial(_relink, folder))


def _relink(folder: str, target: str) -> str | None:
    """None for a source file, or for the docs in an installed copy: the link becomes its words."""
    relative, _, anchor = target.partition("#")
    path = posixpath.normpath(f"{folder}/{relative}")
    for each in lessons():
        if ROOT / path in (each.folder, each.readme):
            return url_for(".lesson", name=each.id, _anchor=anchor or None)
    return url_for(".file", path=path, _anchor=anchor or None) if path in _shown_files() else None


def _status(each: Lesson) -> str:
    return progress.status(work_folder(), each)
