"""Writing a textured mesh, in the format that the file's ending names."""

from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from ..core.errors import UserError
from ..core.files import replacing
from .mesh import Mesh, vertex_normals

# From the splats' axes (Y down). A .glb lines up with the splats' own .glb, and slicers want Z up.
TO_Y_UP = np.diag([-1.0, -1, 1])
TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
SUFFIXES = (".glb", ".obj", ".stl", ".npz")


def check_mesh_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"{path.name} names no mesh format. End it in {', '.join(SUFFIXES)}.")
    if not path.parent.is_dir():
        raise UserError(f"Cannot write {path}: there is no such folder.")


def write_mesh(path: Path, mesh: Mesh) -> None:
    check_mesh_path(path)
    upright = mesh.vertices @ mesh.to_upright.T
    match path.suffix.lower():
        case ".npz":
            with replacing(path) as stream:
                np.savez(stream, **vars(mesh))
            return
        case ".stl":
            solid = trimesh.Trimesh(upright @ TO_Z_UP.T, mesh.faces, process=False)
            files = {path.name: solid.export(file_type="stl")}
        case ".glb":
            # glTF's default material is a metal.
            material = trimesh.visual.material.PBRMaterial(
                baseColorTexture=Image.fromarray(mesh.texture), metallicFactor=0, roughnessFactor=1
            )
            files = {
                path.name: _textured(mesh, upright, material).export(file_type="glb", include_normals=True)
            }
        case _:
            # Many programs read an OBJ's file names only up to a space.
            name = "_".join(path.stem.split()) + "_material"
            material = trimesh.visual.material.SimpleMaterial(
                Image.fromarray(mesh.texture), diffuse=(255,) * 4, specular=(0, 0, 0, 255), name=name
            )
            text, files = trimesh.exchange.obj.export_obj(
                _textured(mesh, upright, material),
                include_normals=True,
                return_texture=True,
                mtl_name=f"{name}.mtl",
            )
            files[path.name] = text.encode()
    for name, content in files.items():
        with replacing(path.with_name(name)) as stream:
            stream.write(content)


def _textured(mesh: Mesh, vertices: np.ndarray, material: object) -> trimesh.Trimesh:
    """trimesh keeps one UV for each vertex, so vertices are split along the texture's seams."""
    corners = np.column_stack([mesh.faces.ravel(), mesh.uvs.reshape(-1, 2)])
    distinct, faces = np.unique(corners, axis=0, return_inverse=True)
    sources, vertices = distinct[:, 0].astype(np.intp), vertices @ TO_Y_UP
    return trimesh.Trimesh(
        vertices[sources],
        faces.reshape(-1, 3),
        vertex_normals=vertex_normals(vertices, mesh.faces)[sources],
        visual=trimesh.visual.TextureVisuals(uv=distinct[:, 1:], material=material),
        process=False,
    )
