"""When a viewport's splats are drawn again, and how well. The clock is the test's own."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blender_gs.core.camera import Camera
from blender_gs.lod.renderer import LodRenderer
from blender_gs.raster.backends import open_backend
from blender_gs.raster.renderer import Instance
from blender_gs.viewing.detail import FRAME_SECONDS, LEAST_PIXELS, details, next_level
from blender_gs.viewing.picture import REST_SECONDS, Finish, Picture, Subject
from blender_gs.viewing.surfaces import depth_limit, without_overlays
from tests.synthetic import random_splats

SIZE = WIDTH, HEIGHT = 640, 360


class Bench(LodRenderer):
    """A view whose frames take `seconds_per_pixel`."""

    def __init__(self, seconds_per_pixel):
        super().__init__(open_backend("cpu"))
        self.seconds_per_pixel, self.now = seconds_per_pixel, 0.0
        self.picture = Picture(lambda frame: self.sizes.append(frame.colours.shape[::-1]), lambda: self.now)
        pose = np.eye(4)
        pose[2, 3] = 5
        camera = Camera(*SIZE, 300, 300, WIDTH / 2, HEIGHT / 2, pose, 1, 100)
        self.subject = Subject([Instance(self.upload(random_splats(20, 0, 0)))], camera)
        self.surfaces = np.ones((HEIGHT, WIDTH), np.float32)
        self.redraw()

    def draw_deep(self, instances, camera, *given, **named):
        self.now += self.seconds_per_pixel * camera.width * camera.height
        self.was_cut = named["depth_limit"] is not None
        return super().draw_deep(instances, camera, *given, **named)

    def redraw(self, after=0.01):
        """The size of the frame that was drawn, if one was."""
        self.now += after
        self.sizes = [None]
        self.picture.update(self, self.subject, self.surfaces.copy)
        return self.sizes[-1]

    def move_camera(self):
        self.subject = replace(
            self.subject, camera=replace(self.subject.camera, cx=self.subject.camera.cx + 1)
        )

    def move_splats(self):
        (instance,) = self.subject.instances
        self.subject = replace(
            self.subject, instances=[Instance(instance.model, 1.01 * instance.object_to_world)]
        )

    def move_mesh(self):
        self.surfaces[:100] -= 0.01


@pytest.fixture
def slow():
    bench = Bench(1.5 * FRAME_SECONDS / (WIDTH * HEIGHT))
    bench.now += 1
    return bench


def test_nothing_is_drawn_while_nothing_changes(slow):
    assert [slow.redraw(after) for after in (0, 0.01, 1, 100)] == [None] * 4


@pytest.mark.parametrize("change", [Bench.move_camera, Bench.move_splats, Bench.move_mesh])
def test_a_fast_back_end_is_always_exact(change):
    bench = Bench(1e-9)
    for _ in range(3):
        change(bench)
        assert (bench.redraw(), bench.picture.finish) == (SIZE, Finish.EXACT)


def test_a_moving_view_is_coarse_and_is_refined_once(slow):
    slow.move_mesh()
    for _ in range(3):
        slow.move_camera()
        assert (slow.redraw(), slow.was_cut) == ((480, 270), False)
    assert slow.redraw() is None
    assert slow.picture.seconds_to_rest() == pytest.approx(REST_SECONDS - 0.01)
    assert (slow.redraw(1.1 * REST_SECONDS), slow.was_cut, slow.picture.finish) == (SIZE, True, Finish.EXACT)
    assert slow.redraw(1) is None


def test_a_lone_edit_is_exact_and_a_dragged_one_is_coarse(slow):
    sizes = []
    for after in (1, 0.01, 0.01, 1):
        slow.move_splats()
        sizes.append(slow.redraw(after))
    assert sizes == [SIZE, (480, 270), (480, 270), SIZE]


def test_one_frame_serves_while_a_mesh_is_dragged(slow):
    drawn = []
    for _ in range(5):
        slow.move_mesh()
        drawn.append(slow.redraw() and slow.picture.finish)
    assert drawn == [Finish.EXACT, Finish.UNCUT, None, None, None]
    assert (slow.redraw(1.1 * REST_SECONDS), slow.was_cut) == (SIZE, True)


def test_a_view_that_has_become_fast_is_exact_again(slow):
    slow.seconds_per_pixel /= 10
    for _ in range(2):
        slow.move_camera()
        size = slow.redraw()
    assert (size, slow.picture.finish) == (SIZE, Finish.COARSE)
    slow.redraw(1)
    slow.move_camera()
    assert (slow.redraw(), slow.picture.finish) == (SIZE, Finish.EXACT)


@given(st.integers(1, 8000), st.integers(1, 5000), st.floats(1e-4, 2), st.floats(0, 1))
def test_the_detail_settles_in_time_and_never_below_its_floor(width, height, full_seconds, fixed_share):
    ladder, levels = details(width, height), [0]
    assert ladder[-1].width * ladder[-1].height >= min(LEAST_PIXELS, width * height)
    for _ in range(2 * len(ladder)):
        seconds = full_seconds * (fixed_share + (1 - fixed_share) * ladder[levels[-1]].work / ladder[0].work)
        levels.append(next_level(ladder, levels[-1], seconds))
    assert levels[-1] == levels[-2]
    assert seconds <= 1.001 * FRAME_SECONDS or levels[-1] == len(ladder) - 1


@pytest.mark.parametrize(("orthographic", "far"), [(False, 1000), (False, np.inf), (True, 1000)])
def test_the_depth_buffer_becomes_distances(orthographic, far):
    near, distances = 0.1, np.array([[0.2, 3, 40, 7]])
    # The third row of OpenGL's projections, and the window's range of 0 to 1.
    if orthographic:
        projected = (2 * distances - far - near) / (far - near)
    else:
        projected = (distances * (1 + near / far) - 2 * near) / (1 - near / far) / distances
    stored = without_overlays(np.float32(projected / 2 + 0.5), np.uint8([[0, 0, 0, 1]]))
    camera = Camera(4, 1, 1, 1, 0, 0, np.eye(4), near, far, orthographic)
    assert depth_limit(stored, camera)[0] == pytest.approx([0.2, 3, 40, np.inf], rel=1e-4)
    assert depth_limit(np.ones_like(stored), camera) is None
