"""How many planted floaters Remove Floaters finds at each strength, and what it takes of a real scene.

Floaters are planted where they arise: ahead of the photos' cameras, in places clear of solid splats.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from blender_gs.core.camera import Camera
from blender_gs.core.splats import Splats, joined
from blender_gs.editing.floaters import find_floaters
from blender_gs.editing.viewpoints import Spread
from blender_gs.formats.cameras_json import read_cameras
from blender_gs.formats.splat_files import read_splats
from blender_gs.raster.backends import open_backend
from blender_gs.raster.renderer import Instance, Renderer

CLEARANCE = 0.08  # as all lengths here, in typical distances from a camera to the scene's middle
# How many, the splats in each, their spread, their size and their opacity's logit.
KINDS = {
    "specks": (150, 1, 0, 0.005, 1),
    "clumps": (40, 40, 0.01, 0.004, 0),
    "hazes": (30, 1, 0, 0.025, -1.5),
}


def planted(scene: Splats, cameras: list[Camera]) -> list[Splats]:
    random, centre = np.random.default_rng(0), Spread.of(scene.positions).centre
    unit = np.median([np.linalg.norm(camera.position - centre) for camera in cameras])
    poses = np.array([camera.camera_to_world for camera in cameras])[random.integers(len(cameras), size=2000)]
    ahead = random.uniform((-0.4, -0.4, 1), (0.4, 0.4, 1), (2000, 3)) * random.uniform(0.1, 0.6, (2000, 1))
    places = np.matvec(poses[:, :3, :3], unit * ahead) + poses[:, :3, 3]
    gaps = KDTree(scene.positions[scene.opacity_logits > -1]).query(places)[0]
    places, kinds = places[gaps > CLEARANCE * unit], []
    for count, members, spread, size, logit in KINDS.values():
        centres, places = places[:count].repeat(members, axis=0), places[count:]
        arrays = (
            random.normal(centres, spread * unit),
            random.normal(np.log(size * unit), 0.3, centres.shape),
            random.normal(size=(len(centres), 4)),
            np.full(len(centres), logit),
            random.normal(size=(len(centres), 1, 3)),
        )
        kinds.append(Splats(*(array.astype(np.float32) for array in arrays)))
    return kinds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splats", type=Path)
    parser.add_argument("cameras", type=Path, help="a run's cameras.json")
    options = parser.parse_args()
    scene, cameras = read_splats(options.splats), list(read_cameras(options.cameras).values())
    kinds, renderer = planted(scene, cameras), Renderer(open_backend())

    def pictures(splats: Splats) -> np.ndarray:
        instances = [Instance(renderer.upload(splats))]
        return np.array([renderer.render(instances, camera)[..., :3].clip(0, 1) for camera in cameras[::24]])

    whole, ends = pictures(scene), np.cumsum([len(part) for part in (scene, *kinds)])
    for strength in (0, 0.25, 0.5, 0.75, 1):
        own, *found = np.split(find_floaters(joined([scene, *kinds]), strength), ends[:-1])
        psnr = -10 * np.log10(np.square(pictures(scene.take(~own)) - whole).mean() + 1e-12)
        shares = ", ".join(f"{each.mean():.0%} of {name}" for name, each in zip(KINDS, found, strict=True))
        print(f"strength {strength}: {shares}; {own.sum():,} of the scene's own, which leaves {psnr:.1f} dB")


if __name__ == "__main__":
    main()
