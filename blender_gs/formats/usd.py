"""OpenUSD's ParticleField3DGaussianSplat, through Pixar's library: Blender's own copy, or usd-core.

We write a stage with Y up, in metres. Its axes are half a turn about X from the PLY's, which lines the splats
up with what Blender's USD importer and exporter make of meshes.
"""

import importlib.util
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import UserError
from ..core.files import replacing
from ..core.reshape import transformed
from ..core.splats import Splats, joined, sh_coefficient_count, sigmoid
from . import values
from .gltf import FAR
from .marks import comments_of, marked
from .pieces import SplatSource, first_of, in_pieces
from .refusals import Note, check_count, kept_coefficients, reading

PRIM_TYPE = "ParticleField3DGaussianSplat"
DEGREE, COEFFICIENTS = "radiance:sphericalHarmonicsDegree", "radiance:sphericalHarmonicsCoefficients"
COMMENTS_KEY = "blender_gs_comments"
TO_Y_UP = {"Y": np.eye(4), "Z": np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])}
SUPPORT = 3  # the standard deviations that the schema gives as a splat's extent
MOST_PRIMS = 10_000
MOST_USDZ_BYTES = 2**32 - 2**16  # a USDZ is a zip without its 64-bit extension


def check_library() -> None:
    if not importlib.util.find_spec("pxr"):
        raise UserError(
            "USD files need Pixar's library, which Blender from blender.org has. "
            "Elsewhere, install it: pip install usd-core"
        )


def read_usd(path: Path, note: Note) -> Splats:
    """All the visible splats of the file's stage at its first time, as one model in metres."""
    check_library()
    from pxr import Usd, UsdGeom

    with reading(path, "USD"):
        stage, file_bytes = _opened(path)
        time = Usd.TimeCode.EarliestTime()
        prims = _splat_prims(path, stage, note)
        to_metres = np.diag([*[UsdGeom.GetStageMetersPerUnit(stage)] * 3, 1])
        to_y_up = TO_Y_UP[UsdGeom.GetStageUpAxis(stage)] @ to_metres
        transforms = UsdGeom.XformCache(time)
        matrices = [to_y_up @ np.array(transforms.GetLocalToWorldTransform(prim)).T for prim in prims]
        offset = matrices[0][:3, 3]
        origin = offset.copy() if np.abs(offset).max() > FAR else np.zeros(3)
        notes: dict[str, None] = {}
        parts, total, most = [], 0, 1
        for prim, matrix in zip(prims, matrices, strict=True):
            part = _read_prim(prim, time, notes.setdefault)
            total, most = total + len(part), max(most, part.sh.shape[1])
            check_count(path, total, most, file_bytes)  # one prim may be placed many times
            matrix[:3, 3] -= origin
            parts.append(transformed(part, matrix))
        for message in notes:
            note(message)
        comments = str(stage.GetRootLayer().customLayerData.get(COMMENTS_KEY, "")).splitlines()
        return marked(values.flipped(replace(joined(parts), origin=origin)), comments)


def write_usd(path: Path, splats: SplatSource) -> None:
    """The library writes only to a path, so the file is made in a folder of its own and then copied."""
    check_library()
    from pxr import Sdf

    suffix = path.suffix.lower()
    with replacing(path) as stream, TemporaryDirectory() as folder:
        result = layer = Path(folder, "splats.usdc" if suffix == ".usdz" else f"splats{suffix}")
        try:
            stage = _new_stage(splats)  # kept in a name: its layer lives only as long as it does
            if not stage.GetRootLayer().Export(str(layer)):
                raise RuntimeError
            if suffix == ".usdz":
                if layer.stat().st_size > MOST_USDZ_BYTES:
                    raise UserError("A .usdz holds 4.2 GB. Lower the SH degree, or write a .usdc.")
                with Sdf.ZipFileWriter.CreateNew(str(result := layer.with_suffix(suffix))) as package:
                    package.AddFile(str(layer), layer.name)
        except RuntimeError as error:
            raise OSError(f"the folder for temporary files, {Path(folder).parent}, may be full") from error
        with result.open("rb") as source:
            shutil.copyfileobj(source, stream)


def _opened(path: Path) -> tuple[Any, int]:
    """The stage, and the size of the files that it is made of."""
    from pxr import Ar, Usd

    path.open("rb").close()  # which names a missing or forbidden file better than the library does
    if path.suffix.lower() == ".usdz":
        _members(path)  # The library would not notice that the package's end is missing.
    try:
        stage = Usd.Stage.Open(str(path.absolute()))
    except RuntimeError as error:  # its message is a trace of the library's own source
        raise ValueError("Pixar's library cannot open it") from error
    if faults := stage.GetCompositionErrors():
        raise ValueError(str(faults[0]))
    layers = (layer for layer in stage.GetUsedLayers() if not layer.anonymous)
    files = {Path(Ar.SplitPackageRelativePathOuter(layer.realPath)[0]) for layer in layers}
    folder = path.absolute().parent.resolve()
    for file in files:
        # As in the other formats: a stranger's file must not draw the user's other splats into an export.
        if not (file.samefile(path) or file.resolve().is_relative_to(folder)):
            raise UserError(f"{path} refers to {file}, which is outside its folder. Flatten the stage first.")
    return stage, sum(file.stat().st_size for file in files)


def _splat_prims(path: Path, stage: Any, note: Note) -> list[Any]:
    from pxr import Usd, UsdGeom

    prims: list[Any] = []
    has_others = False
    walk = iter(stage.Traverse(Usd.TraverseInstanceProxies()))
    for count, prim in enumerate(walk):
        if len(prims) > MOST_PRIMS or count > 100 * MOST_PRIMS:
            raise UserError(f"{path} places too many prims. The limit is {MOST_PRIMS:,} sets of splats.")
        visibility = prim.GetAttribute("visibility")
        is_hidden = visibility and visibility.Get(Usd.TimeCode.EarliestTime()) == "invisible"
        # A proxy is a viewport's cheap copy of what is rendered, and would lie over it.
        if is_hidden or ((purpose := prim.GetAttribute("purpose")) and purpose.Get() in {"proxy", "guide"}):
            walk.PruneChildren()
        elif prim.GetTypeName() == PRIM_TYPE:
            prims.append(prim)
        elif prim.IsA(UsdGeom.Gprim) or prim.IsA(UsdGeom.PointInstancer):
            has_others = True
            walk.PruneChildren()
    if not prims:
        is_nurec = zipfile.is_zipfile(path) and any(".nurec" in name for name in _members(path))
        advice = "NVIDIA's NuRec volumes are not read" if is_nurec else "For meshes, use Blender's USD import"
        raise UserError(f"{path} holds no visible {PRIM_TYPE}. {advice}.")
    if has_others:
        note("The file's other geometry was left out: File > Import > Universal Scene Description reads it.")
    return prims


def _members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


def _read_prim(prim: Any, time: Any, note: Note) -> Splats:
    """By the schema: floats come before halves, a long array is cut, and a short one gets a default."""

    def array(name: str) -> NDArray[np.float32] | None:
        for attribute in filter(None, map(prim.GetAttribute, (name, f"{name}h"))):
            if found := attribute.Get(time):
                if attribute.ValueMightBeTimeVarying():
                    note("The file's splats are animated. Only their first moment was read.")
                return np.array(found, np.float32)
        return None

    positions = array("positions")
    count = 0 if positions is None else len(positions)

    def rows(name: str, wanted: int, default: Callable[[], NDArray[Any]]) -> NDArray[np.float32]:
        found = array(name)
        if found is not None and len(found) < wanted:
            note(f"The file has too few {name} for its splats, so they got the default.")
        return default().astype(np.float32) if found is None or len(found) < wanted else found[:wanted]

    degree = prim.GetAttribute(DEGREE).Get()
    stored = sh_coefficient_count(degree) if degree >= 0 else 0
    kept = kept_coefficients(stored, note)
    sh = rows(COEFFICIENTS, count * stored, lambda: np.zeros((count, 3)))
    xyzw = rows("orientations", count, lambda: np.tile([0, 0, 0, 1], (count, 1)))
    return Splats(
        np.empty((0, 3), np.float32) if positions is None else positions,
        np.log(np.abs(rows("scales", count, lambda: np.ones((count, 3))))),
        np.roll(xyzw, 1, axis=1),
        values.logits(rows("opacities", count, lambda: np.ones(count))),
        np.ascontiguousarray(sh.reshape(count, len(sh) // count if count else 1, 3)[:, :kept]),
    )


def _new_stage(source: SplatSource) -> Any:
    from pxr import Kind, Usd, UsdGeom

    stage, comments, first = Usd.Stage.CreateInMemory(), comments_of(source), first_of(source)
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.y)
    UsdGeom.SetStageMetersPerUnit(stage, UsdGeom.LinearUnits.meters)
    if comments:
        stage.GetRootLayer().customLayerData = {COMMENTS_KEY: "\n".join(comments)}
    root = UsdGeom.Xform.Define(stage, "/Model").GetPrim()
    Usd.ModelAPI(root).SetKind(Kind.Tokens.component)
    stage.SetDefaultPrim(root)
    prim = stage.DefinePrim("/Model/Splats", PRIM_TYPE)
    if not prim.GetAttribute(DEGREE):
        raise UserError("This copy of Pixar's USD library is older than 26.03, and knows no splats.")

    for name, array in _arrays(source).items():
        prim.GetAttribute(name).Set(array)
    prim.GetAttribute(DEGREE).Set(first.sh_degree)
    # The schema does not ask for these two, but some renderers take the coefficients for a primvar.
    prim.GetAttribute(COEFFICIENTS).SetMetadata("interpolation", "vertex")
    prim.GetAttribute(COEFFICIENTS).SetMetadata("elementSize", first.sh.shape[1])
    return stage


def _arrays(source: SplatSource) -> dict[str, Any]:
    """The library's arrays by attribute. They are filled in pieces, so that they are the only copy."""
    from pxr import Vt

    def encode(part: slice) -> tuple[slice, NDArray[np.float32], dict[str, NDArray[np.float32]]]:
        piece = values.flipped(source.take(part))
        scales = np.exp(piece.log_scales.clip(max=80))
        reach = SUPPORT * scales.max(axis=1, keepdims=True)
        ends = np.array([(piece.positions - reach).min(axis=0), (piece.positions + reach).max(axis=0)])
        xyzw = np.roll(values.unit_planes(piece.rotations).T, -1, axis=1)
        columns = piece.positions, xyzw, scales, sigmoid(piece.opacity_logits), piece.sh.reshape(-1, 3)
        return part, ends, dict(zip(arrays, columns, strict=True))

    count, extents = len(source), []
    arrays = {
        "positions": Vt.Vec3fArray(count),
        "orientations": Vt.QuatfArray(count),
        "scales": Vt.Vec3fArray(count),
        "opacities": Vt.FloatArray(count),
        COEFFICIENTS: Vt.Vec3fArray(count * first_of(source).sh.shape[1]),
    }
    for part, ends, columns in in_pieces(count, encode):
        extents.append(ends)
        for name, array in arrays.items():
            rows, piece = len(array) // count, np.ascontiguousarray(columns[name], np.float32)
            array[rows * part.start : rows * part.stop] = type(array).FromNumpy(piece)
    extent = np.array([np.min(extents, axis=(0, 1)), np.max(extents, axis=(0, 1))], np.float32)
    return {"extent": Vt.Vec3fArray.FromNumpy(extent), **arrays}
