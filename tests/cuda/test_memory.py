import weakref

import numpy as np
import pytest

from blender_gs.core.errors import OutOfMemory
from blender_gs.cuda.backend import CudaBackend
from blender_gs.raster.renderer import Instance, Renderer
from tests.raster.cases import case
from tests.shim.driver import ShimDriver


class SmallCard(ShimDriver):
    def __init__(self, capacity):
        super().__init__()
        self.capacity, self.buffers = capacity, weakref.WeakSet()

    def used(self):
        return sum(buffer.nbytes for buffer in self.buffers)

    def allocate(self, nbytes):
        if self.used() + nbytes > self.capacity:
            raise OutOfMemory("Out of memory")
        self.buffers.add(buffer := super().allocate(nbytes))
        return buffer


def test_a_frame_that_fills_the_card_gives_its_memory_back():
    splats, camera = case("degree_3")
    card = SmallCard(2_000_000)
    renderer = Renderer(CudaBackend(card))
    scene = [Instance(renderer.upload(splats))]
    expected, used = renderer.render(scene, camera), card.used()
    with pytest.raises(OutOfMemory):
        renderer.render(scene * (30_000 // len(splats)), camera)
    assert card.used() < used
    assert np.array_equal(renderer.render(scene, camera), expected)


def test_a_freed_buffer_is_used_again_and_is_zero():
    card = SmallCard(1000)
    backend = CudaBackend(card)
    address = backend.array(np.ones(100, np.float32)).data_ptr()
    again, other = backend.zeros(100), backend.zeros(100)
    assert (again.data_ptr(), card.used()) == (address, 800)
    assert other.data_ptr() != address
    assert not again.read().any()


def test_idle_buffers_make_way_on_a_full_card():
    backend = CudaBackend(SmallCard(1000))
    backend.zeros(200)
    assert len(backend.zeros(240)) == 240
