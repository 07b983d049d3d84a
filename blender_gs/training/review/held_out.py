"""Aligning the camera of a test photo, after a training that refined the training cameras."""

import numpy as np

from ...capture.capture import View
from ...capture.photos import load_layers, refined_camera
from ...core.camera import Camera
from ...raster.backends import Backend
from ...raster.pipeline import Colour, Model
from ..photos.photo import Photo
from .alignment import PARAMETERS, Values, align, corrected
from .comparison import Comparer

DOWNSCALES = (4, 2, 1)  # from coarse to fine, so that an error of many pixels is found too
LEAST_WIDTH = 100


def aligned_camera(
    view: View, model: Model, backend: Backend, width: int | None, background: Colour, distance: float
) -> Camera:
    """Moves the camera until the render matches the photo, as in BARF (Lin et al. 2021). The splats do not
    change.

    Cameras that were solved together are wrong together, so a score from the given one would measure that.
    """
    layers, camera = load_layers(view, width), refined_camera(view, width)
    correction: Values = np.zeros(PARAMETERS)
    cutouts = (None if each is None else backend.array(each) for each in (layers.alpha, layers.mask))
    photo = Photo(backend.array(layers.colors), *cutouts)
    for downscale in DOWNSCALES:
        comparer = Comparer(backend, model, background, max(1, min(downscale, camera.width / LEAST_WIDTH)))
        found = align(comparer.against(photo, np.ones(3)), camera, distance, correction)
        correction = found.correction + found.slides.step()
    return corrected(camera, correction, distance)
