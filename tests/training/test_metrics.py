import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from blender_gs.training.scoring.metrics import matched, psnr, ssim


def test_psnr():
    image = np.zeros((4, 5, 3))
    assert psnr(image, image + 0.1) == pytest.approx(20)
    assert psnr(image, image + np.array([0.1, 0, 0])) == pytest.approx(24.7712, abs=1e-4)
    assert psnr(image, image) == 100


@given(height=st.integers(1, 40), width=st.integers(1, 40), noise=st.floats(0, 1))
def test_ssim_is_the_textbook_formula(height, width, noise):
    x, other = np.random.default_rng(0).random((2, height, width, 3))
    y = (1 - noise) * x + noise * other

    def mean(image):
        return gaussian_filter(image, 1.5, radius=5, mode="constant", axes=(0, 1))

    variances = mean(x**2) - mean(x) ** 2 + mean(y**2) - mean(y) ** 2
    above = (2 * mean(x) * mean(y) + 1e-4) * (2 * (mean(x * y) - mean(x) * mean(y)) + 9e-4)
    below = (mean(x) ** 2 + mean(y) ** 2 + 1e-4) * (variances + 9e-4)
    assert ssim(x.astype(np.float32), y.astype(np.float32)) == pytest.approx((above / below).mean(), abs=1e-5)


def test_matching_is_each_channels_least_squares_line_through_the_kept_pixels():
    random = np.random.default_rng(0)
    image, kept = random.uniform(0.3, 0.6, (20, 30, 3)), random.random((20, 30)) < 0.7
    photo = image * (0.8, 1.1, 1.3) + (0.1, 0, -0.05) + random.normal(0, 0.02, image.shape)
    photo[~kept] = 0
    lines = [np.polyfit(image[kept, channel], photo[kept, channel], 1) for channel in range(3)]
    gains, offsets = np.transpose(lines)
    assert matched(image, photo, kept) == pytest.approx(image * gains + offsets)
    assert matched(np.full_like(image, 0.3), photo)[0, 0] == pytest.approx(photo.mean(axis=(0, 1)))
