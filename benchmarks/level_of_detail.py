"""Level of detail: the time to build a tree, far instances, popping, and a huge scene in Blender.

The huge scene is made of one trained model: turned copies of its middle part, side by side on a plain.
Exact frames come from another process, which holds all splats and no tree.
"""

import argparse
import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial.transform import Rotation

from blender_gs.core.camera import Camera
from blender_gs.core.reshape import transformed
from blender_gs.core.splats import Splats, joined
from blender_gs.formats.pieces import LazySplats, gathered
from blender_gs.formats.ply import write_ply
from blender_gs.formats.splat_files import read_splats
from blender_gs.lod.cuts import Cuts
from blender_gs.lod.renderer import LodRenderer
from blender_gs.lod.tree import Tree, build_tree, cell_pixels
from blender_gs.raster.backends import open_backend
from blender_gs.raster.layout import packed_rows
from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.viewing.detail import CELL_PIXELS
from blender_gs.viewing.picture import Picture, Subject

from .memory import peak_bytes

type Pixels = NDArray[np.float32]

WIDTH, HEIGHT = 1920, 1080
KEPT_SHARE = 0.8  # of the model's splats, the nearest to its middle
# Where the camera stands, in sides of the plain. It looks at the middle, and y points down.
VIEWS = {"ground": (0.3, -0.02, 0.2), "drone": (0.35, -0.2, 0.25), "aerial": (0.05, -0.9, 0.1)}


def tile_of(path: Path, degree: int) -> Splats:
    """The model's middle part, lying flat, two units wide."""
    splats = read_splats(path).without_sky().with_sh_degree(degree)
    offsets = splats.positions - (middle := np.median(splats.positions, axis=0))
    distances = np.linalg.norm(offsets, axis=1)
    is_kept = distances < (radius := float(np.quantile(distances, KEPT_SHARE)))
    is_kept &= splats.log_scales.max(axis=1) < math.log(radius / 20)
    normal = np.linalg.eigh(np.cov(offsets[is_kept].T)).eigenvectors[:, 0]
    matrix = np.eye(4)
    matrix[:3, :3] = (
        Rotation.align_vectors([(0, 1, 0)], [normal * np.sign(normal[1])])[0].as_matrix() / radius
    )
    matrix[:3, 3] = -matrix[:3, :3] @ middle
    return replace(transformed(splats.take(is_kept), matrix), photo_size=WIDTH, vignette=0.0)


def places_of(count: int, spacing: float) -> list[NDArray[np.float64]]:
    side, places = math.ceil(count**0.5), [np.eye(4) for _ in range(count)]
    for index, place in enumerate(places):
        place[:3, :3] = Rotation.from_euler("y", 2.4 * index).as_matrix()
        place[[0, 2], 3] = spacing * (np.array(divmod(index, side)) - (side - 1) / 2)
    return places


def plain_of(tile: Splats, count: int) -> tuple[LazySplats, float]:
    """The scene, and the length of its side."""
    size, places = len(tile), places_of(-(-count // len(tile)), 1.2)

    def take(part: slice) -> Splats:
        copies = range(part.start // size, (part.stop - 1) // size + 1)
        rows = (slice(max(part.start - each * size, 0), part.stop - each * size) for each in copies)
        return joined(
            [transformed(tile.take(some), places[each]) for each, some in zip(copies, rows, strict=True)]
        )

    return LazySplats(count, take), 1.2 * len(places) ** 0.5


def camera_at(eye: NDArray[np.float64], width: int = WIDTH) -> Camera:
    forward = -eye / np.linalg.norm(eye)
    right = np.cross((0, 1, 0), forward) / math.hypot(forward[0], forward[2])
    pose = np.eye(4)
    pose[:3, :3] = right, np.cross(forward, right), forward
    pose[:3, 3] = -pose[:3, :3] @ eye
    camera = Camera(WIDTH, HEIGHT, 0.8 * WIDTH, 0.8 * WIDTH, WIDTH / 2, HEIGHT / 2, pose, 0.1, 10_000)
    return camera.resized(width, width * HEIGHT // WIDTH)


def psnr(first: Pixels, second: Pixels) -> float:
    return float(
        -10 * np.log10(np.mean((first[..., :3].clip(0, 1) - second[..., :3].clip(0, 1)) ** 2) + 1e-12)
    )


def tree_of(splats: Splats) -> Tree:
    return build_tree(
        lambda part: packed_rows(splats.take(part)), len(splats), splats.sh_degree, splats.antialiased
    )


def timed_frame(renderer: Renderer, instances: list[Instance], camera: Camera) -> tuple[Pixels, float]:
    renderer.render(instances, camera)
    started = time.process_time()
    return renderer.render(instances, camera), time.process_time() - started


def measure_building(tile: Splats) -> None:
    splats = gathered(plain_of(tile, 2_000_000)[0]).take(np.random.default_rng(0).permutation(2_000_000))
    tree_of(tile)
    started = time.perf_counter(), time.process_time()
    tree_of(splats)
    wall, cpu = (time.perf_counter() - started[0]) / 2, (time.process_time() - started[1]) / 2
    print(f"Building, for each million shuffled splats: {wall:.2f} s, and {cpu:.2f} s of CPU time")


def measure_instances(tile: Splats) -> None:
    renderer, plain = LodRenderer(open_backend("cpu")), Renderer(open_backend("cpu"))
    model, places = renderer.upload(tile), places_of(1000, 2)
    instances = [Instance(model, place) for place in places]
    for distance in (100, 200, 400, 800):
        camera = camera_at(distance * np.array([0.3, -0.8, 0.52]))
        frame, seconds = timed_frame(renderer, instances, camera)
        pixels, splats = int((frame[..., 3] > 0.05).sum()), renderer.pipeline.job.slot_count
        # All of them would not fit in memory.
        exact_seconds = 20 * timed_frame(plain, instances[::20], camera)[1]
        print(
            f"1,000 instances of {len(tile):,} splats on {pixels:,} pixels: {splats:,} splats drawn, "
            f"{seconds:.2f} CPU s; 20 times an exact frame of 50 is {exact_seconds:.2f} CPU s"
        )


def measure_popping(tile: Splats) -> None:
    """The camera backs away by a percent a frame. A pop is a step larger than the exact frames make."""
    renderer = Renderer(open_backend("cpu"))
    cuts, exact = Cuts(tree_of(tile), tile.antialiased, renderer.backend), [Instance(renderer.upload(tile))]
    cameras = [
        camera_at(distance * np.array([0.3, -0.8, 0.52]), 192) for distance in 2.5 * 1.01 ** np.arange(140)
    ]
    pixels = cell_pixels(tile.antialiased)
    frames = np.array(
        [
            [renderer.render(each, camera) for each in (cuts.instances([np.eye(4)], camera, pixels), exact)]
            for camera in cameras
        ]
    )
    ours, theirs = np.sqrt(np.mean(np.diff(frames, axis=0) ** 2, axis=(2, 3, 4))).T
    print(f"The change between frames is at most {(ours / theirs).max():.2f} times that of the exact frames")


def measure_moving(tile: Splats) -> None:
    """The steps by which a late viewport merges more, at its smallest size."""
    (scene, side), renderer = plain_of(tile, 1_000_000), Renderer(open_backend("cpu"))
    splats, camera = gathered(scene), camera_at(side * np.array(VIEWS["drone"]), 480)
    cuts = Cuts(tree_of(splats), splats.antialiased, renderer.backend)
    exact, seconds = timed_frame(renderer, [Instance(renderer.upload(splats))], camera)
    for pixels in CELL_PIXELS:
        frame, ours = timed_frame(
            renderer, cuts.instances([np.eye(4)], camera, pixels, has_room=True), camera
        )
        print(
            f"Cells of {pixels} pixels: {ours / seconds:.2f} of the exact time, {psnr(frame, exact):.1f} dB"
        )


def write_scene(tile: Splats, count: int, path: Path) -> None:
    write_ply(path, plain_of(tile, count)[0])


def exact_frames(tile: Splats, count: int) -> dict[str, tuple[Pixels, float]]:
    (scene, side), renderer = plain_of(tile, count), Renderer(open_backend("cpu"))
    instances = [Instance(renderer.upload_from(scene.take, count))]
    return {
        name: timed_frame(renderer, instances, camera_at(side * np.array(eye))) for name, eye in VIEWS.items()
    }


def frames_in_blender(path: Path, side: float, pictures: Path) -> None:
    import bpy
    from mathutils import Matrix

    from blender_gs.engine.render_engine import free_render_data
    from blender_gs.engine.splat_cache import SplatCache
    from blender_gs.scene.splats.visibility import Visibility

    def report(stage: str) -> None:
        print(
            f"{stage}: peak {peak_bytes() / 1e9:.2f} GB, {time.process_time():.1f} CPU s so far", flush=True
        )

    bpy.ops.preferences.addon_enable(module="blender_gs")
    scene = bpy.context.scene
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    bpy.ops.gs.import_splats(filepath=str(path))
    path.unlink()
    bpy.context.object.matrix_world = Matrix()
    report("Import")
    scene.world.color, scene.render.film_transparent, scene.render.dither_intensity = (0, 0, 0), True, 0
    scene.render.image_settings.color_mode = "RGBA"
    lens = scene.camera.data
    lens.lens, lens.clip_start, lens.clip_end = 0.8 * lens.sensor_width, 0.1, 10_000
    for name, eye in VIEWS.items():
        pose = camera_at(side * np.array(eye)).camera_to_world @ np.diag([1, -1, -1, 1])
        scene.camera.matrix_world, scene.render.filepath = Matrix(pose), str(pictures / f"{name}.png")
        bpy.ops.render.render(write_still=True)
        report(f"Render, {name}")

    # What a viewport does, but for putting the frames on a screen.
    free_render_data(scene)
    cache, no_meshes = SplatCache("cpu"), np.ones((HEIGHT, WIDTH), np.float32)
    cache.read(bpy.context.evaluated_depsgraph_get(), lambda _: Visibility.SEEN)
    for name, eye in VIEWS.items():
        picture, seconds = Picture(lambda _: None), []
        for step in range(30):
            camera = camera_at(side * Rotation.from_euler("y", step, degrees=True).apply(eye))
            started = time.process_time()
            picture.update(cache.renderer, Subject(cache.seen, camera), lambda: no_meshes)
            seconds.append(time.process_time() - started)
        report(f"Moving, {name}, {1000 * np.mean(seconds[1:]):.0f} CPU ms a frame")


def measure_scene(tile: Splats, count: int, folder: Path | None, pictures: Path | None) -> None:
    context = multiprocessing.get_context("spawn")
    with (
        TemporaryDirectory(dir=folder) as name,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        path, pictures = Path(name, "scene.ply"), pictures or Path(name)
        pool.submit(write_scene, tile, count, path).result()
        pool.submit(frames_in_blender, path, plain_of(tile, count)[1], pictures).result()
        for view, (exact, seconds) in pool.submit(exact_frames, tile, count).result().items():
            ours = np.asarray(Image.open(pictures / f"{view}.png"), np.float32) / 255
            print(
                f"{view}: {psnr(ours * ours[..., 3:], exact):.1f} dB from the exact frame, which takes "
                f"{seconds:.1f} CPU s and is {np.mean(exact[..., 3] > 0.05):.0%} covered"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, parts = parser.add_argument, ("building", "instances", "popping", "moving", "scene")
    add("model", type=Path)
    add("--only", nargs="+", choices=parts, default=parts)
    add("--splats", type=int, default=30_000_000, help="in the huge scene")
    add("--sh-degree", type=int, default=3)
    add("--folder", type=Path, help="where the scene's file goes; it should not lie in memory")
    add("--pictures", type=Path, help="a folder in which to keep Blender's frames")
    options = parser.parse_args()
    tile = tile_of(options.model, options.sh_degree)
    for name, measure in zip(
        parts, (measure_building, measure_instances, measure_popping, measure_moving), strict=False
    ):
        if name in options.only:
            measure(tile)
    if "scene" in options.only:
        measure_scene(tile, options.splats, options.folder, options.pictures)


if __name__ == "__main__":
    main()
