"""What is left when a device is full."""

import numpy as np
import pytest

from blender_gs.core.errors import UserError
from blender_gs.cpu.backend import CpuBackend
from blender_gs.raster.renderer import Instance, Renderer
from tests.raster.cases import case


class SmallCard(CpuBackend):
    """Like CUDA, it needs memory for a job's whole capacity, however few pairs there are."""

    room = 2**31

    def run(self, job, stages):
        if job.pair_capacity > self.room:
            raise UserError("out of memory")
        super().run(job, stages)


def test_a_frame_that_did_not_fit_does_not_stop_later_ones():
    splats, camera = case("degree_3")
    renderer = Renderer(SmallCard(), pair_capacity=1)
    scene = [Instance(renderer.upload(splats))]
    expected = renderer.render(scene, camera)
    renderer.backend.room = 2 * renderer.status.pairs
    with pytest.raises(UserError, match="out of memory"):
        renderer.render(10 * scene, camera)
    np.testing.assert_array_equal(renderer.render(scene, camera), expected)
