"""Making a mesh of splats for Blender."""

import tempfile
from pathlib import Path

import numpy as np

from ..core.camera import Camera
from ..core.splats import Splats
from ..formats.cameras_json import write_cameras
from ..formats.ply import write_ply
from ..meshing.mesh import Mesh
from . import worker
from .job import Job


def mesh_in_worker(
    job: Job,
    splats: Splats,
    cameras: dict[str, Camera],
    device: str,
    faces: int,
    texture_size: int,
    watertight: bool = False,
) -> Mesh:
    """Makes the mesh in the worker process, since the libraries that decimate and unwrap would freeze
    Blender's interface even from a thread.
    """
    job.status("Handing the splats over")
    with tempfile.TemporaryDirectory() as scratch:
        splats_file, views_file, result = (Path(scratch, each) for each in ("a.ply", "a.json", "a.npz"))
        write_ply(splats_file, splats)
        write_cameras(views_file, cameras)
        options = {"faces": faces, "texture_size": texture_size, "device": device}
        flags = worker.flags(options | {"cameras": views_file, "output": result})
        worker.run(job, None, ["mesh", splats_file, *flags, *["--watertight"] * watertight])
        with np.load(result) as arrays:
            return Mesh(**arrays)
