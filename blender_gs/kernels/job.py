"""The job: all that a back end needs to draw a frame or run a training step.

The build writes these structures and enumerations into job.h. A slot is a splat's index among all the
instances of a frame. A pair is a splat and a screen bin that it overlaps. A deep frame has depth as well as
colour.
"""

from ctypes import Structure, c_double, c_float, c_uint32, c_uint64
from enum import IntEnum


# An address in the back end's memory is a number to Python, and a typed pointer to the kernels.
class Address(c_uint64):
    target: str


class BytePointer(Address):
    target = "uint8_t"


class WordPointer(Address):
    target = "uint32_t"


class FloatPointer(Address):
    target = "float"


class StatusPointer(Address):
    target = "Status"


class Stage(IntEnum):
    PROJECT = 0  # projects job.model's splats into their slots; once for each instance
    PROJECT_DEEP = 1  # the same for a deep frame, with the options in job.deep
    BIN = 2  # sorts all slots into bins by depth, and sets the status' counts
    BLEND = 3  # alpha-blends the bins into job.image
    BLEND_DEEP = 4  # also writes job.deep.depth, and blends only up to job.deep.limit
    BLEND_ORDERED = 5  # the same, sorted by depth along each pixel's ray
    CORRECT = 6  # applies job.correction (exposure and mask) to job.image, in place
    LOSS = 7  # compares job.image with job.photo; writes job.image_gradient and the loss
    CORRECT_BACKWARD = 8  # undoes CORRECT, in job.image and job.image_gradient
    DEPTH_LOSS = 9  # compares job.image with job.inverse_depth; writes job.image_gradient
    BLEND_BACKWARD = 10  # turns job.image_gradient into sums of screen gradients for each splat
    UPDATE = 11  # backpropagates those sums through the projection; updates Adam and the statistics
    WRITE_GRADIENTS = 12  # the same, but writes job.gradients and updates nothing
    DEPTH_BACKWARD = 13  # backpropagates the sums of a DEPTH_LOSS into Adam's moments
    TALLY = 14  # adds to job.statistics the sums dL/d(red, green, blue) and u, and if detailed u^2


class Style(IntEnum):
    SPLATS = 0
    ELLIPSOIDS = 1
    CENTRES = 2
    INVERSE_DEPTH = 3  # as the colour, for DEPTH_LOSS


class Order(IntEnum):
    DEPTH = 0  # of the centre
    DISTANCE = 1  # of the centre, which turning the camera does not change
    PIXEL = 2  # along each pixel's ray


class Output(IntEnum):
    PLANES = 0  # [red, green, blue, coverage][y][x], which the loss and the backward pass read
    PIXELS = 1  # [y][x][red, green, blue, coverage]
    # As PIXELS, but bottom row first and scene-linear:
    BLENDER_OPAQUE = 2
    BLENDER_TRANSPARENT = 3  # no background, premultiplied


class Model(Structure):
    _fields_ = (
        ("parameters", WordPointer),
        ("count", c_uint32),
        ("first_slot", c_uint32),  # a multiple of BLOCK_SPLATS
        ("sh_degree", c_uint32),
        ("antialiased", c_uint32),
        ("to_camera", c_float * 12),  # 3x4, by rows
        # In the model's space. A splat is seen along position - eye; if orthographic, along eye itself.
        ("eye", c_float * 3),
    )


class View(Structure):
    _fields_ = (
        ("width", c_uint32),
        ("height", c_uint32),
        ("bins_x", c_uint32),
        ("bins_y", c_uint32),
        ("fx", c_float),
        ("fy", c_float),
        ("cx", c_float),
        ("cy", c_float),
        ("near_depth", c_float),
        ("far_depth", c_float),
        ("orthographic", c_uint32),
        ("background", c_float * 3),
    )


class Deep(Structure):
    """The fields that only a frame with depth uses. Its images have their rows in the order of job.image."""

    _fields_ = (
        ("depth", FloatPointer),  # null in a frame that BLEND draws
        ("limit", FloatPointer),  # or null
        ("style", c_uint32),
        ("order", c_uint32),
        ("aperture_sigma", c_float),
        ("inverse_focus", c_float),
        ("stretch", c_float * 9),  # the symmetric factor of job.model's transform, which SH do not follow
        ("cell_by_depth", c_float),  # the level of detail's cell size per unit of depth; see `Instance`
    )


class Correction(Structure):
    _fields_ = (
        ("mask", BytePointer),  # [y][x], or null
        ("gains", c_float * 3),
        ("offsets", c_float * 3),
        ("white", c_float),  # photo values from here up are clipped, so the render may be brighter
    )


class Adam(Structure):
    _fields_ = (
        ("step", c_uint32),
        ("noise_seed", c_uint32),
        ("epsilon", c_float),
        # Derived from the betas in Python, since float32 would lose their digits.
        ("first_gain", c_float),  # 1 - beta1
        ("second_gain", c_float),
        ("log2_beta1", c_float),
        ("log2_beta2", c_float),
        # How far momentum carries a splat once its gradient is zero, in last steps.
        ("coasting_limit", c_float),
        # Learning rates, with the bias corrections folded in (as they are in epsilon).
        ("position_rate", c_float),
        ("log_scale_rate", c_float),
        ("rotation_rate", c_float),
        ("opacity_rate", c_float),
        ("sh_dc_rate", c_float),
        ("sh_rest_rate", c_float),
        ("size_power", c_float),
    )


class Status(Structure):
    """Kept in the back end's memory, so that a step needs no read-back."""

    _fields_ = (
        ("loss_sum", c_double),  # LOSS adds to it
        ("steps_done", c_uint32),  # UPDATE adds one
        # Set by BIN when the pairs do not fit. Until the host clears it, the stages after BIN do nothing.
        ("overflowed", c_uint32),
        ("visible", c_uint32),
        ("pairs", c_uint32),  # of a splat and a bin
        ("most_pairs", c_uint32),  # the largest need seen, whether it fitted or not; saturates
        # A bin exceeded `long_bin` in a job without `has_long_bins`; counts as an overflow.
        ("met_long_bin", c_uint32),
        # More of the loss, from a back end that has no float64: a low and a high word of LOSS_UNIT_BITS.
        ("loss_units", c_uint32 * 2),
    )


class Job(Structure):
    _fields_ = (
        ("model", Model),
        ("view", View),
        ("adam", Adam),
        ("slot_count", c_uint32),  # all instances' splats, each rounded up to whole blocks
        ("pair_capacity", c_uint32),
        # A GPU has special kernels for bins of more pairs than this, and runs them only with `has_long_bins`.
        ("long_bin", c_uint32),
        ("has_long_bins", c_uint32),
        ("output", c_uint32),
        ("ssim_weight", c_float),
        ("l2_weight", c_float),
        # Whether the backward pass also makes DetailSums, for the last two statistics.
        ("detailed", c_uint32),
        ("status", StatusPointer),
        ("image", FloatPointer),
        ("photo", BytePointer),  # [3][y][x]
        ("image_gradient", FloatPointer),  # [3][y][x]
        ("coverage_gradient", FloatPointer),  # [y][x], or null
        ("moments", WordPointer),
        ("statistics", FloatPointer),
        ("gradients", FloatPointer),
        ("deep", Deep),
        ("correction", Correction),
        ("inverse_depth", FloatPointer),  # [y][x]
        ("depth_weight", c_float),
    )
