from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from blender_gs.capture.reader import read_capture
from blender_gs.core.errors import UserError
from blender_gs.raster.backends import open_backend
from blender_gs.training.scoring.evaluation import evaluate
from blender_gs.training.scoring.lpips import open_lpips
from tests.synthetic import write_photo, write_rendered_capture


def test_ignored_pixels_do_not_count_and_empty_ones_are_background(tmp_path):
    splats = write_rendered_capture(tmp_path)
    photo = np.array(Image.open(tmp_path / "images/photo_00.png"))
    mask = np.zeros((48, 64), np.uint8)
    mask[:, 32:] = 255
    write_photo(tmp_path / "images/photo_00.png", np.where(mask[..., None], photo | 1, 255 - photo))
    write_photo(tmp_path / "masks/photo_00.png", mask)
    views, backend = read_capture(tmp_path).views[:1], open_backend("cpu")

    errors = ((photo | 1) - photo)[:, 32:] / 255
    ignored = evaluate(splats, views, backend)
    assert ignored.psnr == pytest.approx(-10 * np.log10(np.mean(errors**2)), abs=0.01)
    assert ignored.ssim > 0.9
    errors = np.hstack([photo[:, :32] / 255, errors])
    empty = evaluate(splats, views, backend, empty=(True, True))
    assert empty.psnr == pytest.approx(-10 * np.log10(np.mean(errors**2)), abs=0.01)


def test_lpips_ranks_noise():
    hub = pytest.importorskip("torch.hub")
    if not list(Path(hub.get_dir()).glob("checkpoints/vgg16-*.pth")):
        pytest.skip("VGG's weights have not been downloaded")
    image, noise = (
        np.linspace(0.3, 0.7, 3 * 32**2).reshape(32, 32, 3),
        np.random.default_rng(0).random((32, 32, 3)),
    )
    with open_lpips("cpu") as lpips:
        scores = [lpips(image + strength * noise, image) for strength in (0, 0.02, 0.3)]
    assert 0 == scores[0] < scores[1] < scores[2]


STAND_IN_NETWORK = """
import sys, torch

class LearnedPerceptualImagePatchSimilarity(torch.nn.Module):
    def __init__(self, *arguments, **options):
        super().__init__()
        print("Downloading")

    def forward(self, image, reference):
        assert image.shape == (1, 3, 200, 300) and "pycolmap" not in sys.modules
        return (image - reference).abs().mean()
"""


def test_lpips_runs_apart_from_pycolmap_and_its_failures_are_messages(tmp_path, monkeypatch):
    (module := tmp_path / "torchmetrics/image/lpip.py").parent.mkdir(parents=True)
    (tmp_path / "torchmetrics/__init__.py").touch()
    module.write_text(STAND_IN_NETWORK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    image = np.zeros((200, 300, 3))
    with open_lpips("cpu") as lpips:
        assert [lpips(image, image + gap) for gap in (0.25, 0.5)] == [0.25, 0.5]
    (tmp_path / "torch.py").write_text("raise ImportError")
    with open_lpips("cpu") as lpips, pytest.raises(UserError, match="LPIPS is not installed"):
        lpips(image, image)
