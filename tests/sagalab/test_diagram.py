import re
from xml.etree import ElementTree

from sagalab.story.canvas import WIDTH
from sagalab.story.diagram import Line, draw, parties

DUAL_WRITE = [
    Line(1, "lab", "the broker goes down", "fault", ""),
    Line(2, "web", "order accepted", "event", "", "orders database"),
    Line(3, "web", "sending failed", "fault", "", "broker"),
]
CROWD = [Line(n, f"service {n}", "word " * 30, "event", "", f"database {n}") for n in range(7)]


def test_a_dual_write_is_drawn_with_its_database_and_its_broker():
    assert parties(DUAL_WRITE) == ["web", "orders database", "broker"]


def test_in_a_crowd_only_a_database_with_a_fault_keeps_its_lane():
    fault = Line(8, "service 1", "the commit failed", "fault", "", "database 1")

    assert [name for name in parties([*CROWD, fault]) if "database" in name] == ["database 1"]


def test_however_many_parties_there_are_it_is_legible_on_a_phone():
    drawing = draw(CROWD, "A title", "A verdict")

    assert min(map(int, re.findall(r'font-size="(\d+)"', drawing))) * 360 / WIDTH >= 10
    for shape in ElementTree.fromstring(drawing).findall("{*}rect"):
        assert 0 <= int(shape.get("x", 0)) <= WIDTH - int(shape.get("width"))
