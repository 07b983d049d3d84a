"""Splats under an affine map, which moves their centres and also turns their shapes and their colours."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .errors import UserError
from .splats import SH_DC, Splats

type Floats = NDArray[np.floating]

_CHUNK = 8192  # splats whose temporaries stay in the processor's cache
_SWEEPS = 4  # Jacobi's method converges quadratically, and a 3x3 matrix is within float32's error by then
_TINY = np.finfo(np.float32).tiny


def transformed(splats: Splats, matrix: Floats) -> Splats:
    """Applies a 4x4 matrix to the splats' centres, shapes and SH. `origin` is unchanged."""
    matrix = np.asarray(matrix, np.float64)
    if matrix.shape != (4, 4):
        raise UserError(f"A transform is a 4x4 matrix, not one of shape {matrix.shape}.")
    linear = matrix[:3, :3]
    if np.array_equal(matrix, np.eye(4)):
        return splats
    splats = replace(splats, positions=mapped_points(matrix, splats.positions))
    if np.array_equal(linear, np.eye(3)):
        return splats
    if splats.up is not None:
        splats = replace(splats, up=rigid_part(linear) @ splats.up)
    if similarity := _similarity(linear):
        factor, turn = similarity
        log_scales, rotations = splats.log_scales + np.float32(np.log(factor)), splats.rotations @ turn
    else:
        with np.errstate(over="ignore"):
            scales, rotations = mapped_shapes(linear, np.exp(splats.log_scales), splats.rotations)
        log_scales = np.log(np.maximum(scales, _TINY), dtype=np.float32)
    sh = splats.sh
    if splats.sh_degree:
        mixing = np.kron(sh_mixing(linear, sh.shape[1]).T, np.eye(3)).astype(np.float32)
        sh = (sh.reshape(len(sh), len(mixing)) @ mixing).reshape(sh.shape)
    return replace(splats, log_scales=log_scales, rotations=rotations, sh=sh)


def mapped_points(matrix: Floats, points: Floats) -> NDArray[np.float32]:
    """Applies a 4x4 matrix to points. It works in float64, since a far point and a large shift can cancel."""
    with np.errstate(invalid="ignore", over="ignore"):
        mapped = points @ np.asarray(matrix[:3, :3], np.float64).T
        mapped += matrix[:3, 3]
        return np.asarray(mapped, np.float32)


def mapped_shapes(linear: Floats, scales: Floats, rotations: Floats) -> tuple[Floats, Floats]:
    """The scales and wxyz rotations of the mapped ellipsoids. Unit rotations stay so."""
    if similarity := _similarity(linear):
        factor, turn = similarity
        return scales * np.float32(factor), rotations @ turn
    new_scales, new_rotations = np.empty(scales.shape, np.float32), np.empty(rotations.shape, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, len(scales), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            axes = mapped_axes(linear, scales[chunk], rotations[chunk])
            new_scales[chunk], new_rotations[chunk] = principal_axes(axes)
    return new_scales, new_rotations


def mapped_axes(linear: Floats, scales: Floats, rotations: Floats) -> NDArray[np.float32]:
    """Returns the product `linear` R S, of shape (3, 3, n).

    Each column is one of an ellipsoid's semi-axes.
    """
    w, x, y, z = quaternions = np.ascontiguousarray(rotations.T, np.float32)
    half = np.maximum(np.einsum("in,in->n", quaternions, quaternions), 1e-30) / 2
    axes = np.array(
        [
            [half - y * y - z * z, x * y - w * z, x * z + w * y],
            [x * y + w * z, half - x * x - z * z, y * z - w * x],
            [x * z - w * y, y * z + w * x, half - x * x - y * y],
        ]
    )
    axes /= half
    axes *= scales.T
    return np.asarray(linear.astype(np.float32) @ axes.reshape(3, -1)).reshape(axes.shape)


def rigid_part(linear: Floats) -> Floats:
    """Returns the orthogonal factor of the map's polar decomposition. The SH follow this factor alone."""
    left, _, right = np.linalg.svd(linear)
    return np.asarray(left @ right)


def turn_to_z(normal: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least rotation that takes a unit vector to Z."""
    if normal[2] < -0.999999:  # any half turn is as short as another
        right = np.cross(normal, np.eye(3)[1]) / np.hypot(normal[0], normal[2])
    else:
        right = np.eye(3)[0] - normal[0] / (1 + normal[2]) * (normal + np.eye(3)[2])
    return np.array([right, np.cross(normal, right), normal])


def sh_mixing(linear: Floats, coefficient_count: int) -> Floats:
    """Returns the matrix that rotates SH coefficients by the rigid part of a map."""
    directions = np.random.default_rng(0).normal(size=(100, 3))
    new, old = (
        sh_basis(each)[:, :coefficient_count] for each in (directions, directions @ rigid_part(linear))
    )
    # Rounded, so that swapping and mirroring axes keeps every bit that it can.
    return np.linalg.lstsq(new, old)[0].round(10)


def _similarity(linear: Floats) -> tuple[float, NDArray[np.float32]] | None:
    """If the map scales uniformly, returns the scale and the matrix that rotates wxyz rows by it.

    Else None.
    """
    stretch = np.linalg.svdvals(linear)
    if stretch[0] - stretch[2] >= 1e-5 * stretch[0]:
        return None
    # An ellipsoid is its own image through its centre, so a mirror is negated into a rotation.
    (a, b, c), (d, e, f), (g, h, i) = rigid_part(linear) * np.sign(np.linalg.det(linear))
    # Each row is the quaternion times one of its components: the largest gives the most exact one.
    rows = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    )
    best = rows[rows.diagonal().argmax()]
    w, x, y, z = best / np.linalg.norm(best)
    return stretch[1], np.array([[w, x, y, z], [-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]], np.float32)


def principal_axes(axes: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """Returns the scales and rotations of (3, 3, n) axes, by one-sided Jacobi sweeps over all splats at once.

    LAPACK's SVD takes them one at a time, which is ten times slower.
    """
    size = np.maximum(np.abs(axes).max(axis=(0, 1)), _TINY)
    rows = list(axes / size)
    w, vector = np.ones_like(size), [np.zeros_like(size)] * 3
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)) * _SWEEPS:
        first, second = rows[i], rows[j]
        overlap = 2 * np.einsum("in,in->n", first, second)
        gap = np.einsum("in,in->n", first - second, first + second)
        # The small term keeps equal rows from 0 / 0, and the arithmetic clear of slow subnormal numbers.
        tangent = overlap / (gap + np.copysign(np.sqrt(gap * gap + overlap * overlap + 1e-30), gap))
        tangent *= np.abs(tangent) > 1e-9
        cosine = 1 / np.sqrt(1 + tangent * tangent)
        sine = tangent * cosine
        rows[i], rows[j] = cosine * first + sine * second, cosine * second - sine * first
        half = sine / (1 + cosine)
        vector[i], vector[j] = vector[i] + half * vector[j], vector[j] - half * vector[i]
        w, vector[k] = w - half * vector[k], vector[k] + half * w
    quaternions = np.array([w, *vector])
    return (np.linalg.norm(rows, axis=1) * size).T, (quaternions / np.linalg.norm(quaternions, axis=0)).T


def sh_basis(directions: Floats) -> Floats:
    x, y, z = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T
    xx, yy, zz = x * x, y * y, z * z
    # Each polynomial with the square of its factor, in units of SH_DC.
    terms = [
        (np.ones_like(x), 1),
        *((-y, 3), (z, 3), (-x, 3)),
        *((x * y, 15), (-y * z, 15), (3 * zz - 1, 5 / 4), (-x * z, 15), (xx - yy, 15 / 4)),
        *(
            (y * (yy - 3 * xx), 35 / 8),
            (x * y * z, 105),
            (y * (1 - 5 * zz), 21 / 8),
            (z * (5 * zz - 3), 7 / 4),
        ),
        *((x * (1 - 5 * zz), 21 / 8), (z * (xx - yy), 105 / 4), (x * (3 * yy - xx), 35 / 8)),
    ]
    return np.column_stack([SH_DC * np.sqrt(weight) * polynomial for polynomial, weight in terms])
