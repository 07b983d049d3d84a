"""Times the import of a large capture, and the decoding of large photos: python -m benchmarks.captures"""

import argparse
import shutil
import struct
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

TRACK = 4


def write_survey(folder: Path, cameras: int, points: int, *, text: bool) -> None:
    """Cameras in a grid that look down, each with a lens and a small photo of its own."""
    random, side = np.random.default_rng(0), round(cameras**0.5)
    model = folder / "sparse" / "0"
    model.mkdir(parents=True)
    (folder / "images").mkdir()
    Image.fromarray(random.integers(0, 255, (40, 60, 3), np.uint8)).save(folder / "first.jpg")
    lenses, poses = [], []
    for key in range(1, cameras + 1):
        shutil.copyfile(folder / "first.jpg", folder / "images" / f"{key:05}.jpg")
        lenses.append((key, 6000, 4000, 4000 + key / cameras, 3000, 2000, 0.01))
        poses.append((key, 0, 1, 0, 0, -20 * (key % side), 20 * (key // side), 60, key))
    layout = [("id", "<u8"), ("xyz", "<f8", 3), ("rgb", "u1", 3), ("error", "<f8"), ("length", "<u8")]
    table = np.zeros(points, [*layout, ("track", "<u4", 2 * TRACK)])
    table["id"], table["length"] = np.arange(points) + 1, TRACK
    table["xyz"] = random.random((points, 3)) * (20 * side, 20 * side, 3)
    table["rgb"], table["track"] = 128 + 100 * np.sin(table["xyz"] / (40, 60, 1)), (1, 0) * TRACK
    if text:
        (model / "cameras.txt").write_text(
            "".join("{} SIMPLE_RADIAL {} {} {} {} {} {}\n".format(*row) for row in lenses)
        )
        (model / "images.txt").write_text(
            "".join(f"{' '.join(map(str, row))} {row[0]:05}.jpg\n\n" for row in poses)
        )
        rows = np.column_stack([table["id"], table["xyz"], table["rgb"]])
        np.savetxt(model / "points3D.txt", rows, "%d %.17g %.17g %.17g %d %d %d 0.5" + " 1234 5678" * TRACK)
        return
    records = {
        "cameras": [struct.pack("<IiQQ4d", row[0], 2, *row[1:]) for row in lenses],
        "images": [struct.pack("<I7dI10sQ", *row, f"{row[0]:05}.jpg".encode(), 0) for row in poses],
    }
    for name, parts in records.items():
        (model / f"{name}.bin").write_bytes(struct.pack("<Q", cameras) + b"".join(parts))
    (model / "points3D.bin").write_bytes(struct.pack("<Q", points) + table.tobytes())


def time_import(folder: Path) -> None:
    import bpy

    import blender_gs

    bpy.ops.wm.read_factory_settings(use_empty=True)
    blender_gs.register()
    started = time.perf_counter()
    bpy.ops.gs.import_capture(filepath=str(folder))
    bpy.context.view_layer.update()
    print(f"Import: {time.perf_counter() - started:.1f} s")


def time_decoding(folder: Path) -> None:
    from blender_gs.capture.capture import Lens, View
    from blender_gs.capture.photos import load_photo
    from blender_gs.core.camera import Camera

    random, photo = np.random.default_rng(0), folder / "large.jpg"
    smooth = Image.fromarray(random.integers(20, 230, (500, 750, 3), np.uint8)).resize((6000, 4000))
    Image.fromarray(np.asarray(smooth) + random.integers(0, 8, (4000, 6000, 1), np.uint8)).save(
        photo, quality=92
    )
    camera = Camera(6000, 4000, 4000, 4000, 3000, 2000, np.eye(4))
    lens = Lens("SIMPLE_RADIAL", 6000, 4000, (4000, 3000, 2000, -0.05))
    ways = {
        "Pillow's whole decode and resize": lambda: Image.open(photo).resize((1600, 1067)),
        "Pinhole": lambda: load_photo(View("", camera, photo)),
        "Undistorted": lambda: load_photo(View("", camera, photo, lens)),
    }
    for name, way in ways.items():
        moments = [time.perf_counter(), *(way() and time.perf_counter() for _ in range(4))]
        print(f"{name}, {photo.stat().st_size / 1e6:.0f} MB: {1000 * np.diff(moments).min():.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=5000)
    parser.add_argument("--points", type=int, default=5_000_000)
    parser.add_argument("--text", action="store_true", help="a text model, not a binary one")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        write_survey(Path(folder), options.cameras, options.points, text=options.text)
        time_import(Path(folder))
        time_decoding(Path(folder))


if __name__ == "__main__":
    main()
