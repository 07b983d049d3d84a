import numpy as np
import pytest

from blender_gs.kernels.elements.copying import CopyWords
from blender_gs.kernels.elements.probe import PROBE_COUNTERS, PROBE_RESULTS, Probe
from tests.raster.conftest import open_named


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 1000), (2, 3, 7), (3, 5, 48), (2, 9, 53)], ids=str)
@pytest.mark.parametrize("shift", [-2, 3])
def test_every_way_to_read_and_write_agrees_with_numpy(element_backend, shape, shift):
    backend, random, size = element_backend, np.random.default_rng(0), np.prod(shape)
    values = random.normal(size=2 * size).astype(np.float32)
    places = random.permutation(size).astype(np.uint32).reshape(shape)
    levels = random.integers(0, 256, shape, np.uint8)
    # Each output is followed by a row that must stay as it is.
    results, inverted = backend.zeros((PROBE_RESULTS + 1, *shape)), backend.zeros((3, *shape), np.uint8)
    scattered, histogram = backend.zeros(size, np.uint32), backend.zeros(PROBE_COUNTERS, np.uint32)
    inputs = [backend.array(each) for each in (values, places, levels)]
    backend.launch(Probe(*inputs, results, scattered, inverted[1], histogram, (1, -2, 3), shift, 0.25), shape)

    z, y, x = np.indices(shape)
    even, odd = values[::2].reshape(shape), values[1::2].reshape(shape)
    expected = [
        values[z * shape[1] + y] + even - 2 * odd + 3 * values[places + 1],
        values[:size].reshape(shape)[z, y, (x + shift).clip(0, shape[2] - 1)],
        levels.ravel()[places],
        np.exp(even),
        np.zeros(shape),
    ]
    np.testing.assert_allclose(results.read(), expected, rtol=1e-3, atol=1e-5)
    assert np.array_equal(scattered.read()[places], np.arange(size).reshape(shape) * (even > 0.25))
    assert np.array_equal(inverted.read(), [0 * levels, 255 - levels, 0 * levels])
    sums = np.bincount(levels.ravel() % PROBE_COUNTERS, x.ravel(), PROBE_COUNTERS)
    assert np.array_equal(histogram.read(), sums)


def test_parts_of_an_array_share_its_memory(element_backend):
    expected = np.arange(500, dtype=np.float32).reshape(5, 100)
    array = element_backend.array(expected)
    element_backend.launch(CopyWords(array[3:].view(np.uint32), array[:2].view(np.uint32)), 200)
    array[2][10:20].write(7)
    array.reshape(-1)[-3:].clear()
    expected[:2], expected[2, 10:20], expected[-1, -3:] = expected[3:], 7, 0
    assert np.array_equal(array.read(), expected)
    assert np.array_equal(array[-1].read(), expected[-1])


def test_an_array_of_the_wrong_type_is_refused(element_backend):
    floats = element_backend.zeros(4)
    with pytest.raises(TypeError, match="source must be an Array of uint32"):
        element_backend.launch(CopyWords(floats, floats), 4)


@pytest.mark.parametrize(("owner", "runner"), [("cpu-sse4", "shim"), ("shim", "cpu-sse4")])
def test_another_back_end_s_memory_is_refused(owner, runner):
    words = open_named(owner).zeros((2, 4), np.uint32)
    with pytest.raises(ValueError, match="memory"):
        open_named(runner).launch(CopyWords(words[0], words[1]), 4)
