"""What to tell a user who has chosen something that is no capture."""

from itertools import islice
from pathlib import Path

from .capture import listed
from .finder import PHOTO_FOLDER, PHOTO_SUFFIXES, VIDEO_SUFFIXES, Finder, subfolders
from .layout import TRANSFORMS, model_files, models_in

METASHAPE = "In Metashape, choose File > Export > Export Cameras, and the type Colmap"
REALITYSCAN = "In RealityScan, choose Export > Registration, and the type COLMAP"
EXPORTS = {
    **dict.fromkeys((".xml", ".psx", ".psz"), METASHAPE),
    **dict.fromkeys((".csv", ".xmp", ".rcproj", ".rsproj", ".rcalign", ".rsalign"), REALITYSCAN),
}


def explain(path: Path, folder: Path, finder: Finder) -> str:
    """What is there in place of a capture, and how to make one of it."""
    start = f"{folder} holds no capture"
    for place in (folder, folder / "sparse", folder / "sparse" / "0"):
        for suffix in (".bin", ".txt"):
            cameras, images, points = model_files(place, suffix, finder)
            if images or points or (cameras and suffix == ".bin"):
                absent = f"{'images' if cameras else 'cameras'}{suffix}"
                return f"The COLMAP model in {place} lacks {absent}. Copy or export the model again."
    if finder.child(folder, "cfg_args"):
        return f"{start}, but a trained run. Its splats are in point_cloud; cfg_args names its capture."
    inside = subfolders(folder)
    files = [path] if path.is_file() else sorted(islice(folder.iterdir(), 10_000))
    if export := next((file for file in files if file.suffix.lower() in EXPORTS), None):
        first = EXPORTS[export.suffix.lower()]
        second = METASHAPE if first == REALITYSCAN else REALITYSCAN
        return (
            f"{export} is not read: cameras are taken from a COLMAP export. {first}. {second}. "
            "For photos alone, use reconstruct."
        )
    captures = [
        each.name
        for each in inside[:200]
        if next(models_in(each, finder), None) or any(finder.child(each, name) for name in TRANSFORMS)
    ]
    if captures:
        return f"{start} itself. Choose one of those in it: {listed(captures)}."
    if any(file.suffix.lower() == ".zip" for file in files):
        return f"{start}. If it is in a zip file, unpack that first."
    has_pictures = any(file.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES for file in files)
    if has_pictures or any(PHOTO_FOLDER.fullmatch(each.name) for each in inside):
        return (
            f"{start}: it has pictures, but no camera poses. Find those with Reconstruct in Blender, "
            "or with: blender-gs reconstruct PHOTOS_OR_VIDEO -o CAPTURE"
        )
    return (
        f"{start}. Choose a folder with a COLMAP model (cameras and images, .bin or .txt, "
        "there or in sparse/0) or a transforms.json."
    )
