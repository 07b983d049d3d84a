"""One Gaussian in place of several, with their mean and covariance (Kerbl et al. 2024)."""

import numpy as np
from numpy.typing import NDArray

from .reshape import mapped_axes, principal_axes
from .splats import Splats, sigmoid

FAINTEST, MOST_OPAQUE = 1e-4, 0.99


def merged_runs(
    parts: Splats, starts: NDArray[np.intp], covers: NDArray[np.float64] | None = None
) -> tuple[Splats, NDArray[np.float64]]:
    """Merges each run of consecutive `parts` into one splat. Also returns the area that each run covers.

    `covers` are the parts' weights: by default, their opacities times their `areas`.

    `starts` holds each run's first index. A merged splat's opacity is set to cover the same area, if it can.
    """
    counts = np.diff(starts, append=len(parts))
    covers = (areas(parts.log_scales) * sigmoid(parts.opacity_logits) if covers is None else covers) + 1e-300
    totals = np.add.reduceat(covers, starts)
    shares = (covers / totals.repeat(counts)).astype(np.float32)

    def mean(values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Returns each run's weighted mean, along the last axis."""
        return np.asarray(np.add.reduceat(values * shares, starts, axis=-1))

    # Measured from each run's first splat, so that float32 loses nothing to their distance from zero.
    firsts = parts.positions[starts].T
    offsets = parts.positions.T - firsts.repeat(counts, axis=1)
    middles = mean(offsets := np.ascontiguousarray(offsets))
    offsets -= middles.repeat(counts, axis=1)
    scales, rotations = principal_axes(_root(mean(covariances(parts) + offsets[:, None] * offsets)))
    log_scales = np.log(scales, dtype=np.float32)
    sh = _weighted_sums(parts.sh.reshape(len(parts), -1), shares, starts)
    merged = Splats(
        (firsts + middles).T,
        log_scales,
        np.asarray(rotations, np.float32),
        opacity_logits(totals / areas(log_scales)),
        sh.reshape(len(starts), -1, 3),
    )
    return merged, totals


def opacity_logits(opacities: NDArray[np.floating]) -> NDArray[np.float32]:
    opacities = opacities.clip(FAINTEST, MOST_OPAQUE)
    return np.asarray(np.log(opacities / (1 - opacities)), np.float32)


def covariances(splats: Splats) -> NDArray[np.float32]:
    """Returns the covariance matrices, of shape (3, 3, n)."""
    axes = mapped_axes(np.eye(3), np.exp(splats.log_scales), splats.rotations)
    return np.asarray(np.einsum("ikn,jkn->ijn", axes, axes))


def areas(log_scales: NDArray[np.floating], dilation: float = 0.0) -> NDArray[np.float64]:
    """Estimates each ellipsoid's mean projected area, up to a constant.

    `dilation` is added to its variances.
    """
    x, y, z = np.exp(2 * log_scales.T.astype(np.float64, order="C")) + dilation
    return np.asarray(np.sqrt(x * y + y * z + x * z))


def _weighted_sums(
    rows: NDArray[np.float32], weights: NDArray[np.float32], starts: NDArray[np.intp]
) -> NDArray[np.float32]:
    from scipy.sparse import csr_array  # Enabling the add-on must not wait for SciPy.

    return np.asarray(csr_array((weights, np.arange(len(rows)), np.append(starts, len(rows)))) @ rows)


def _root(matrices: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns the Cholesky factors of (3, 3, n) covariances. A singular one gets a little thickness."""
    (xx, _, _), (xy, yy, _), (xz, yz, zz) = matrices.astype(np.float64)
    least = 1e-6 * (xx + yy + zz) + 1e-30
    a = np.sqrt(xx + least)
    b, d = xy / a, xz / a
    c = np.sqrt(np.maximum(yy - b * b, 0) + least)
    e = (yz - b * d) / c
    f, zero = np.sqrt(np.maximum(zz - d * d - e * e, 0) + least), np.zeros_like(a)
    return np.array([[a, zero, zero], [b, c, zero], [d, e, f]], np.float32)
