"""Repairing cameras that solvers and converters leave unsolved, or calibrated for another image size."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.camera import Camera
from .capture import View, listed, sample
from .photo_file import Size

FEWEST_OTHERS = 7  # With fewer other cameras, one cannot be told to be an outlier.
# Neural solvers, such as VGGT and MASt3R, bring a photo's sides to a multiple of one of these.
PATCH_SIZES = (14, 16)
NETWORK_SIDES = range(224, 1100)  # the long side that they work at


def unsolved(views: Sequence[View], *, suspects_lone_identity: bool = True) -> set[str]:
    """Names the photos with a placeholder pose: the identity that a solver starts with, or one that repeats.

    Photos from a tripod or a fixed rig share their poses too, but then hardly any photo has its own.
    With `suspects_lone_identity`, even one camera at the identity counts, if it is far from all the others.
    """
    keys = [view.camera.world_to_camera.round(12) + 0.0 for view in views]
    counts = Counter(key.tobytes() for key in keys)
    if sum(count == 1 for count in counts.values()) < max(2, 0.8 * len(counts) - 1):
        return set()
    # One photo may be the origin of the coordinates, and two may be copies of each other.
    return {
        view.name
        for view, key in zip(views, keys, strict=True)
        if counts[key.tobytes()] >= (2 if is_starting_pose(view.camera) else 3)
        or (suspects_lone_identity and is_starting_pose(view.camera) and _stands_apart(view, views))
    }


def _stands_apart(view: View, views: Sequence[View]) -> bool:
    """Whether its place and direction are much further from any other's than theirs are from each other."""
    poses = np.linalg.inv([each.camera.world_to_camera for each in views if each is not view])
    if len(poses) < FEWEST_OTHERS:
        return False
    spread = np.median(np.linalg.norm(poses[:, :3, 3] - np.median(poses[:, :3, 3], axis=0), axis=1)) or 1.0
    others, own = (each[..., :3, :] / (1, 1, 1, spread) for each in (poses, view.camera.camera_to_world))
    gaps = [np.partition(np.linalg.norm(others - each, axis=(1, 2)), 1)[1] for each in sample(others, 50)]
    return bool(np.linalg.norm(others - own, axis=(1, 2)).min() > max(2 * np.quantile(gaps, 0.9), 0.5))


def is_starting_pose(camera: Camera) -> bool:
    """Whether it stands at zero and looks along an axis: the identity, in any convention."""
    pose = camera.world_to_camera
    return bool(np.allclose(pose, pose.round(), rtol=0, atol=1e-9) and np.abs(pose[:3, 3]).max() < 1e-9)


def unsolved_note(names: Sequence[str]) -> str:
    return f"{len(names)} photos have no pose, as they were not solved, and were left out: {listed(names)}"


def on_calibrated_grids(views: Sequence[View], notes: list[str]) -> list[View]:
    """Corrects cameras that state one image size and the intrinsics of another, which the principal point
    reveals.
    """
    if swapped := {view.name for view in views if _is_swapped(view.camera)}:
        notes.append(
            f"The principal points of {len(swapped)} cameras show that their width and height are swapped. "
            "That was corrected."
        )
        views = [
            _with_size(view, view.camera.height, view.camera.width) if view.name in swapped else view
            for view in views
        ]
    # A principal point may truly lie far off the middle, as in the tiles of a photo, but not alike in all.
    scales = np.array(
        [(2 * each.cx / each.width, 2 * each.cy / each.height) for each in (view.camera for view in views)]
    )
    scale = float(np.median(scales)) if len(views) else 1.0
    if not (1.3 < scale < 17 or 1 / 17 < scale < 0.77) or not np.allclose(scales, scale, rtol=0.05, atol=0):
        return list(views)
    whole = round(scale) if scale > 1 else 1 / round(1 / scale)
    scale = whole if math.isclose(scale, whole, rel_tol=0.04) else scale
    notes.append(
        f"The cameras' intrinsics are for photos {scale:.3g} times as large as stated. That was corrected."
    )
    return [
        _with_size(view, max(1, round(scale * view.camera.width)), max(1, round(scale * view.camera.height)))
        for view in views
    ]


def unstretched(view: View, size: Size) -> View | None:
    """The view for a photo of `size`, if the solver plainly saw a stretched or trimmed copy of that photo."""
    camera, lens = view.camera, view.lens
    stretched = camera.resized(*size)
    # A camera's pixels are square, so focal lengths that differ tell how far the photo was stretched.
    before, after = (abs(math.log(each.fx / each.fy)) for each in (camera, stretched))
    (short, long), photo_long = sorted((camera.width, camera.height)), max(size)
    is_rounded = (
        long in NETWORK_SIDES
        and photo_long > 1.2 * long
        and (camera.width - camera.height) * (size[0] - size[1]) > 0
        and any(
            short % patch == long % patch == 0 and abs(long * min(size) / photo_long - short) < patch
            for patch in PATCH_SIZES
        )
    )
    if (after < before / 3 and after < 0.06) or (is_rounded and before):
        if lens:  # Every model with two focal lengths starts with these four.
            pinhole = (stretched.fx, stretched.fy, stretched.cx, stretched.cy)
            lens = replace(lens, width=size[0], height=size[1], params=(*pinhole, *lens.params[4:]))
        return replace(view, camera=stretched, lens=lens)
    if is_rounded and not lens:  # With one focal length the pixels were kept square, by trimming two edges.
        scale = photo_long / long
        cx, cy = (
            scale * centre + (side - scale * stated) / 2
            for centre, side, stated in zip(
                (camera.cx, camera.cy), size, (camera.width, camera.height), strict=True
            )
        )
        trimmed = replace(stretched, fx=scale * camera.fx, fy=scale * camera.fy, cx=cx, cy=cy)
        return replace(view, camera=trimmed)
    return None


def _is_swapped(camera: Camera) -> bool:
    width, height = camera.width, camera.height
    is_oblong = abs(width - height) > 0.15 * max(width, height)
    return is_oblong and abs(camera.cx / height - 0.5) < 0.03 and abs(camera.cy / width - 0.5) < 0.03


def _with_size(view: View, width: int, height: int) -> View:
    lens = view.lens and replace(view.lens, width=width, height=height)
    return replace(view, camera=replace(view.camera, width=width, height=height), lens=lens)
