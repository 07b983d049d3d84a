"""Whether a place for a camera is in the open, with a free view of the subject."""

import numpy as np

from ..core.splats import sigmoid
from ..editing.connected import face_areas
from .subject import Array, Subject

MOST_SPLATS = 25_000
ELBOW_ROOM = 0.15  # the free space round the camera, as a share of its distance to the subject
FOREGROUND = 0.4  # of that distance: what is nearer than this and in the frame spoils the picture
FRAME_SLOPE = 0.4


class Clearance:
    def __init__(self, subject: Subject) -> None:
        step = len(subject.surroundings) // MOST_SPLATS + 1
        splats = subject.surroundings.take(slice(None, None, step))
        self._subject, self._offsets = subject, (splats.positions - subject.centre).astype(np.float32)
        self._covers = step * sigmoid(splats.opacity_logits) * face_areas(splats).clip(max=subject.radius**2)
        # The floor is in every picture, and hides nothing.
        self._is_raised = subject.floor.heights(splats.positions) > subject.cut if subject.floor else True

    def obstruction(self, eye: Array) -> float:
        """Roughly, the share that other splats cover of the subject, the frame or the space round the eye."""
        subject, place = self._subject, (eye - self._subject.centre).astype(np.float32)
        if subject.floor and subject.floor.heights(eye) < subject.floor.thickness:
            return 1.0
        distance = float(np.linalg.norm(place))
        offsets = self._offsets - place
        squares, depths = np.einsum("ij,ij->i", offsets, offsets) + 1e-30, offsets @ (-place / distance)
        solid_angles = np.minimum(self._covers / squares, 0.2)

        def share(slope: float, depth: float) -> float:
            within = (
                (depths > 0) & (depths < depth) & (squares < (1 + slope**2) * depths**2) & self._is_raised
            )
            return float(np.minimum(solid_angles[within], slope**2).sum() / (np.pi * slope**2))

        close = float(solid_angles[squares < (ELBOW_ROOM * distance) ** 2].sum() / np.pi)
        before_subject = share(0.6 * subject.radius / distance, distance - subject.radius)
        return min(max(close, before_subject, share(FRAME_SLOPE, FOREGROUND * distance)), 1.0)
