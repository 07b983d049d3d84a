"""Training, and the jobs that run in the background."""

import bpy

from ..operators import background, install_trainer, train
from ..panels import menus, training
from ..scene import settings
from .part import Part

PART = Part(
    classes=(
        settings.SceneSettings,
        background.Stop,
        install_trainer.InstallTrainer,
        train.Train,
        training.TrainPanel,
    ),
    properties=((bpy.types.Scene, "gs", settings.SceneSettings),),
    handlers=(
        (bpy.app.handlers.load_pre, background.abandon_all),
        (bpy.app.handlers.exit_pre, background.abandon_all),
    ),
    menu_entries=((bpy.types.STATUSBAR_HT_header, menus.draw_status),),
    stop=background.abandon_all,
)
