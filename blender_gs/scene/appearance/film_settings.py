"""What a scene stores of how its splats are rendered."""

import bpy
from bpy.props import BoolProperty, IntProperty

from ...core.constants import MAX_SUPERSAMPLING


class FilmSettings(bpy.types.PropertyGroup):
    samples: IntProperty(
        name="Blur Samples",
        description="How many pictures are averaged for depth of field and motion blur",
        default=32,
        min=2,
        soft_max=256,
        max=4096,
    )
    use_per_pixel_order: BoolProperty(
        name="Per-Pixel Order",
        description="Order the splats along each pixel's ray, so that none pops as the camera turns. Slower",
    )
    use_level_of_detail: BoolProperty(
        name="Level of Detail",
        description="In a huge scene, or for many instances, draw the splats within a pixel as one. "
        "Off draws every splat, which takes far more time and memory there",
        default=True,
    )
    use_auto_supersampling: BoolProperty(
        name="Automatic",
        description="Draw a small frame at the size of the training photos, so that thin things stay thin",
        default=True,
    )
    supersampling: IntProperty(
        name="Factor",
        description="Draw at this many times the frame's size and average down, for far or tiny objects",
        default=1,
        min=1,
        soft_max=4,
        max=MAX_SUPERSAMPLING,
    )
    use_photo_vignette: BoolProperty(
        name="Capture's Cameras",
        description="Through a capture's camera, darken the corners as its lens did, to match its photo",
        default=True,
    )
    use_vignette: BoolProperty(
        name="All Cameras", description="Darken the corners of every frame as the capture's lens did"
    )
    borrowed_persistent_data: BoolProperty(options={"HIDDEN"})
    # The colours are set up only once, so that a user can go back to Blender's default.
    has_chosen_colors: BoolProperty(options={"HIDDEN"})
