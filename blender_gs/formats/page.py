"""Writing one web page that holds the splats, a camera move, and PlayCanvas's SuperSplat Viewer.

It needs no server and no network, and its content security policy forbids both.
"""

import base64
import html
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from ..core.camera import Camera
from ..core.errors import UserError
from ..core.files import replacing
from ..core.reshape import transformed, turn_to_z
from ..core.splats import Splats
from .names import plain
from .pieces import SplatSource, mapped, sampled, without_higher_sh
from .refusals import Note, ignore
from .sog import write_sog
from .sog_positions import check_positions

TEMPLATE = Path(__file__).with_name("page.html")
VIEWER = Path(__file__).with_name("viewer")  # web_viewer.py fills it when the package is built
VIEWER_BYTES = 4_200_000
MOST_SPLATS = 16_000_000  # the most that the viewer offers to draw, on a desktop
PIECE_BYTES = 3 * 2**20
TO_VIEWER = np.array([-1.0, -1, 1])  # it turns a SOG half round Z, so that Y is up
POST_EFFECTS = {
    "sharpness": ("amount",),
    "bloom": ("intensity", "blurLevel"),
    "grading": ("brightness", "contrast", "saturation"),
    "vignette": ("intensity", "inner", "outer", "curvature"),
    "fringing": ("intensity",),
}


@dataclass(frozen=True, eq=False)
class Presentation:
    """How a page shows its splats."""

    cameras: Sequence[Camera]  # perspective ones, in the splats' coordinates: one, or one for each frame
    up: NDArray[np.float64]  # the up direction for a visitor's orbiting
    start_frame: int = 0  # the index of the camera that the page opens at
    frame_rate: float = 24
    background: tuple[float, float, float] = (0, 0, 0)  # sRGB


type Presenter = Callable[[Splats], Presentation]

AT_THE_ORIGIN = Presentation([Camera(2, 2, 2, 2, 1, 1, np.eye(4))], np.array([0.0, -1, 0]))


def write_page(
    path: Path, source: SplatSource, present: Presenter | None = None, note: Note = ignore
) -> None:
    """Without `present` to choose a camera, the page opens at the origin and looks along Z."""
    check_viewer()
    if len(source) > MOST_SPLATS:
        raise UserError(f"A web page holds {MOST_SPLATS:,} splats, not {len(source):,}. Set a splat limit.")
    splats, presentation = _upright(source, present(without_higher_sh(source)) if present else AT_THE_ORIGIN)
    check_positions(splats, note)
    script, style, *licences = (
        (VIEWER / name).read_text(encoding="utf-8")
        for name in ("index.js", "index.css", "LICENSE", "THIRD_PARTY_NOTICES.md")
    )
    fields = {
        "title": html.escape(plain(path.stem)),
        "viewer_script": script.partition("\n//# sourceMappingURL=")[0],
        "viewer_style": style,
        "licences": "\n".join(licences),
        "presentation": json.dumps(
            _described(presentation, splats), allow_nan=False, separators=(",", ":"), default=float
        ),
    }
    halves = TEMPLATE.read_text(encoding="utf-8").split("$splats")
    start, end = (Template(half).substitute(fields).encode() for half in halves)
    with replacing(path) as stream:
        stream.write(start)
        # A page is made to be sent on, so it never tells where on Earth the capture is.
        stream.writelines(_embedded(mapped(splats, lambda piece: replace(piece, origin=np.zeros(3)))))
        stream.write(end)


def refuse_page(path: Path, _note: Note) -> Splats:
    raise UserError(f"{path} is a web page. Those are only written: open it in a browser.")


def check_viewer() -> None:
    if not (VIEWER / "index.js").is_file():
        raise UserError(
            "This copy of blender-gs was built without npm, so it lacks the viewer that a web page needs. "
            "Install Node.js, and then install blender-gs again."
        )


def _upright(splats: SplatSource, presentation: Presentation) -> tuple[SplatSource, Presentation]:
    """Rotates the splats and cameras so that -Y is up, since the viewer orbits about no other axis.

    A scene that lies away from zero is also moved there, where a SOG's positions are finest.
    """
    move = np.eye(4)
    move[:3, :3] = (turn_to_z(np.array([0.0, -1, 0])).T @ turn_to_z(presentation.up)).round(6)
    sample = sampled(splats, 4096).positions
    middle = np.median(sample, axis=0)
    if np.abs(middle).max() > max(1, np.median(np.abs(sample - middle).max(axis=1))):
        move[:3, 3] = -move[:3, :3] @ middle
    back = np.linalg.inv(move)
    cameras = [replace(each, world_to_camera=each.world_to_camera @ back) for each in presentation.cameras]
    return mapped(splats, lambda piece: transformed(piece, move)), replace(presentation, cameras=cameras)


def _embedded(splats: SplatSource) -> Iterator[bytes]:
    with TemporaryDirectory() as folder:
        write_sog(sog := Path(folder, "scene.sog"), splats)
        with sog.open("rb") as stream:
            while piece := stream.read(PIECE_BYTES):
                yield b'<script type="text/plain" class="splats">%s</script>\n' % base64.b64encode(piece)


def _described(presentation: Presentation, splats: SplatSource) -> dict[str, object]:
    """What page.html reads: the viewer's own settings, and what those cannot say of a camera."""
    cameras, start = presentation.cameras, presentation.start_frame
    poses = np.array([camera.camera_to_world for camera in cameras])
    eyes, forwards, ups = (TO_VIEWER * axis for axis in (poses[:, :3, 3], poses[:, :3, 2], -poses[:, :3, 1]))
    targets = eyes + _pivot_distance(cameras[start], sampled(splats, 50_000).positions) * forwards
    angles = [
        math.degrees(2 * math.atan(min(camera.width / camera.fx, camera.height / camera.fy) / 2))
        for camera in cameras
    ]
    steps = np.linalg.norm(eyes - np.roll(eyes, 1, axis=0), axis=1)
    is_loop = len(cameras) > 2 and 0 < steps[0] <= 2 * np.median(steps[1:])
    track = {
        "name": "Camera",
        "duration": (len(cameras) - (not is_loop)) / presentation.frame_rate,
        "frameRate": presentation.frame_rate,
        "loopMode": "repeat" if is_loop else "none",
        "interpolation": "spline",
        "smoothness": 1,
        "keyframes": {
            "times": list(range(len(cameras))),
            "values": {"position": eyes.ravel().tolist(), "target": targets.ravel().tolist(), "fov": angles},
        },
    }
    effects = {name: {"enabled": False, **dict.fromkeys(keys, 1)} for name, keys in POST_EFFECTS.items()}
    initial = {"position": eyes[start].tolist(), "target": targets[start].tolist(), "fov": angles[start]}
    has_move, first = len(cameras) > 1, cameras[start]
    return {
        "settings": {
            "version": 2,
            "tonemapping": "none",
            "highPrecisionRendering": False,
            "background": {"color": presentation.background},
            "postEffectSettings": effects | {"grading": {**effects["grading"], "tint": [1, 1, 1]}},
            "animTracks": [track] if has_move else [],
            "cameras": [{"initial": initial}],
            "annotations": [],
            "startMode": "animTrack" if has_move else "default",
        },
        "ups": ups.round(5).tolist(),
        "frameRate": presentation.frame_rate,
        "startFrame": start,
        "shift": [(first.width / 2 - first.cx) / first.fx, (first.cy - first.height / 2) / first.fy],
    }


def _pivot_distance(camera: Camera, positions: NDArray[np.float32]) -> float:
    """Returns how far ahead the orbit's pivot lies: the median depth of the splats in the middle of the
    picture.
    """
    seen = positions @ camera.world_to_camera[:3, :3].T
    seen += camera.world_to_camera[:3, 3]
    ahead = seen[seen[:, 2] > 0]
    if not len(ahead):
        return 1.0
    slopes = np.hypot(ahead[:, 0], ahead[:, 1]) / ahead[:, 2]
    return float(np.median(ahead[slopes <= np.quantile(slopes, 0.05), 2]))
