import shutil
from pathlib import Path

import pytest

RELEASES = sorted(folder.parent for folder in Path(__file__).parent.glob("*/capture"))
assert RELEASES


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    """What a release wrote, moved to another place."""
    return shutil.copytree(request.param, tmp_path / "stored")
