"""The kernels that fuse and paint, on every back end. This needs none of the mesh libraries."""

import numpy as np
import pytest

from blender_gs.core.camera import Camera
from blender_gs.kernels.elements.tsdf import BlendColors
from blender_gs.meshing.depth_maps import DepthMap, DepthStack
from blender_gs.meshing.fusion import Fusion
from blender_gs.meshing.grid import VoxelGrid
from blender_gs.meshing.surface_nets import zero_surface
from tests.raster.conftest import element_backend  # noqa: F401


def test_fusion_follows_the_maps_that_agree(element_backend):  # noqa: F811
    camera = Camera(16, 16, 8, 8, 8, 8, np.eye(4))
    maps = [DepthMap(camera, np.full((16, 16), depth, np.float32)) for depth in (4, 4, 4, 4, np.inf)]
    grid = VoxelGrid(tuple(centre + np.linspace(-0.55, 0.55, 12) for centre in (0, 0, 4)))
    field = Fusion(element_backend, maps).field(grid, np.array([[0, 0, 4.0]]))
    # The mean of the five votes would put the surface at 4.03.
    assert grid.to_world(zero_surface(field).vertices)[:, 2].min() == pytest.approx(4, abs=0.015)


def test_a_view_in_which_a_point_is_covered_hardly_paints_it(element_backend):  # noqa: F811
    backend, camera = element_backend, Camera(16, 16, 8, 8, 8, 8, np.eye(4))
    maps = [DepthMap(camera, np.full((16, 16), depth, np.float32)) for depth in (4, 3)]
    colors = backend.array(np.repeat([200, 100 << 8, 0], [256, 256, 18]), np.uint32)  # red, green and padding
    # A point on each of the two walls, with its normal and its tolerance.
    points = np.array([[0.3, 0.2, depth, 0, 0, -1, 0.1] for depth in (4, 3)]).T
    sums = backend.zeros((4, 2))
    arrays = *DepthStack.upload(backend, maps), colors, backend.array(points, np.float32), sums
    backend.launch(BlendColors(*arrays, 2, 0.5), 2)
    totals = sums.read()
    assert pytest.approx(np.array([[200, 0, 0], [0, 100, 0]]), abs=0.1) == (totals[:3] / totals[3]).T
