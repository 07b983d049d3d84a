"""Scenes to pack, and how near what comes back must be."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import expit

from tests.synthetic import random_splats

EXACT = {"position": 1e-5, "scale": 1e-5, "turn": 1e-5, "opacity": 1e-5, "base": 1e-5, "higher": 1e-5}
# Half a step of each format, for `scene`. A turn is in radians.
STEPS = {
    ".ply": EXACT,
    ".glb": EXACT,
    ".gltf": EXACT,
    ".usdc": EXACT,
    ".usdz": EXACT,
    ".compressed.ply": {
        "position": 4e-3,
        "scale": 2e-3,
        "turn": 5e-3,
        "opacity": 2e-3,
        "base": 6e-3,
        "higher": 0.016,
    },
    ".splat": {**EXACT, "turn": 0.02, "opacity": 2e-3, "base": 7e-3},
    ".spz": {"position": 2e-4, "scale": 0.032, "turn": 0.13, "opacity": 2e-3, "base": 0.014, "higher": 0.055},
    ".sog": {"position": 2e-4, "scale": 0.016, "turn": 0.02, "opacity": 2e-3, "base": 8e-3, "higher": 3e-3},
}
STEPS["meta.json"] = STEPS[".sog"]


def scene(count=300, degree=3, seed=0, **fields):
    """Values that every format has room for."""
    splats = random_splats(count, degree, seed, **fields)
    sh = splats.sh * np.float32(0.15)
    sh[:, 0] = splats.sh[:, 0].clip(-1.5, 1.5)
    return replace(splats, log_scales=0.5 * splats.log_scales - 3, sh=sh)


def assert_close(splats, expected, limits=EXACT):
    """In any order."""
    assert (len(splats), splats.sh_degree) == (len(expected), expected.sh_degree)
    nearest = KDTree(splats.positions).query(expected.positions)[1]
    splats = splats.take(nearest)
    turns = [Rotation.from_quat(each.rotations, scalar_first=True) for each in (splats, expected)]
    errors = {
        "position": splats.positions - expected.positions,
        "scale": splats.log_scales - expected.log_scales,
        "turn": (turns[0].inv() * turns[1]).magnitude(),
        "opacity": expit(splats.opacity_logits) - expit(expected.opacity_logits),
        "base": splats.sh[:, 0] - expected.sh[:, 0],
        "higher": splats.sh[:, 1:] - expected.sh[:, 1:],
    }
    worst = {name: float(np.abs(error).max(initial=0)) for name, error in errors.items()}
    assert all(error <= limits[name] for name, error in worst.items()), worst


def held_by(suffix, splats):
    return splats.with_sh_degree(0) if suffix == ".splat" else splats
