import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# torch.optim would load Triton, whose LLVM crashes a process in which Blender has loaded Mesa's.
sys.modules["triton"] = None
# On shared cores, torch's spinning threads make a test take ten times as long.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's spin too

# The user's own verdicts on their cards are left alone.
os.environ.setdefault("BLENDER_GS_CACHE", str(Path(__file__).resolve().parents[1] / "build" / "cards"))

# The same examples on every run, and no deadline: no test here depends on the clock.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Real captures and splat files. Their licences keep them out of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}")
    return folder


@pytest.fixture(scope="session")
def rendered_capture(tmp_path_factory):
    """A small COLMAP project that trains in a second. Leave it unchanged."""
    from tests.synthetic import write_rendered_capture

    folder = tmp_path_factory.mktemp("rendered") / "мой сад 庭"
    write_rendered_capture(folder)
    return folder
