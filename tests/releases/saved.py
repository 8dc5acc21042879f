"""What each release wrote, by its `write.py`. It is archived so that no tool can edit it."""

import tarfile
from pathlib import Path

RELEASES = ["1", "2"]


def unpack(name, folder, release="1"):
    with tarfile.open(Path(__file__).parent / release / f"{name}.tar.xz") as archive:
        # Python has had filters since 3.11.4, and 3.12 warns unless one is chosen.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder
