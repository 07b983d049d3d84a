"""Make a textured mesh of splats."""

import argparse
from typing import Any

from ..core.progress import Observer
from ..meshing.mesh import DEFAULT_FACES, DEFAULT_TEXTURE_SIZE
from .options import add_device, add_splats, path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_splats(parser)
    add = parser.add_argument
    add("-o", "--output", type=path, required=True, metavar="MESH", help=".glb, .obj, .stl or .npz")
    add("--faces", type=int, default=DEFAULT_FACES, metavar="N", help="at most (default: %(default)s)")
    add(
        "--texture-size",
        type=int,
        default=DEFAULT_TEXTURE_SIZE,
        metavar="PIXELS",
        help="default: %(default)s",
    )
    add("--watertight", action="store_true", help="close the surface, for printing")
    add("--cameras", type=path, metavar="FILE", help="the cameras.json of the photos (default: the run's)")
    add_device(parser)


def run(options: argparse.Namespace, observer: Observer) -> dict[str, Any]:
    from ..formats.cameras_json import read_cameras
    from ..formats.splat_files import read_splats
    from ..meshing.make_mesh import make_mesh
    from ..meshing.mesh_files import check_mesh_path, write_mesh
    from ..raster.backends import open_backend
    from ..training.runs.run_folder import cameras_beside, splat_file

    check_mesh_path(options.output)
    file = splat_file(options.splats, observer.note)
    cameras = options.cameras or cameras_beside(file)
    mesh = make_mesh(
        read_splats(file, observer.note),
        list(read_cameras(cameras).values()) if cameras else [],
        open_backend(options.device),
        faces=options.faces,
        texture_size=options.texture_size,
        watertight=options.watertight,
        observer=observer,
    )
    write_mesh(options.output, mesh)
    return {"path": str(options.output), "vertices": len(mesh.vertices), "faces": len(mesh.faces)}


def describe(result: dict[str, Any]) -> str:
    return f"Wrote {result['faces']:,} faces to {result['path']}"
