"""A workspace that uses a name which the shop has changed."""

import pytest

from workshop.course.renames import bring_up_to_date


def updated(folder, *texts):
    files = [folder / f"module_{number}.py" for number in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_bytes(text)
    bring_up_to_date(folder, files)
    return [file.read_bytes() for file in files]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            b"\xef\xbb\xbffrom steps.outcomes import (\r\n    Hopeless,\r\n)\r\n# \xe9\r\n",
            b"\xef\xbb\xbffrom steps.outcomes import (\r\n    PermanentError,\r\n)\r\n# \xe9\r\n",
        ),
        (
            b"raise outcomes.Hopeless('Hopeless' # half written",
            b"raise outcomes.PermanentError('Hopeless' # half written",
        ),
        (b'inbox.bury(session, id, "hold")', b'inbox.leave_tombstone(session, id, "hold")'),
        (
            b"from tasks.plan import PIVOT\nlate = step == PIVOT.function\n",
            b'PIVOT = "capture_card"\nlate = step == PIVOT\n',
        ),
    ],
)
def test_the_name_changes_once_and_the_original_is_kept_beside_it(tmp_path, old, new):
    assert updated(tmp_path, old) == [new]
    bring_up_to_date(tmp_path, [tmp_path / "module_0.py"])

    assert [file.read_bytes() for file in tmp_path.glob("*.orig*")] == [old]


@pytest.mark.parametrize(
    "texts",
    [
        [b'if error.type == "Hopeless": pass'],
        [b"from steps import outcomes\nclass Hopeless(Exception): pass"],
        [b"def leave_tombstone(self): pass\nbury = leave_tombstone", b"inbox.bury()"],
        [b"# we bury the step"],
    ],
)
def test_what_still_works_is_left_alone(tmp_path, texts):
    assert updated(tmp_path, *texts) == texts
    assert len(list(tmp_path.iterdir())) == len(texts)


def test_an_earlier_original_is_not_overwritten(tmp_path):
    updated(tmp_path, b"inbox.bury(1)")
    updated(tmp_path, b"inbox.bury(2)")

    kept = sorted(file.read_bytes() for file in tmp_path.glob("*.orig*"))
    assert kept == [b"inbox.bury(1)", b"inbox.bury(2)"]
