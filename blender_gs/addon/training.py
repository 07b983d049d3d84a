"""Training, and the jobs that run in the background."""

import bpy

from ..core.deferred import deferred_imports
from ..operators import background, evaluate, install_trainer, train, training_settings
from ..panels import menus, training
from ..scene.training_settings import TrainingSettings
from .part import Part

with deferred_imports():
    from ..panels.loss_curve import release

PART = Part(
    classes=(
        TrainingSettings,
        background.Stop,
        install_trainer.InstallTrainer,
        install_trainer.RemoveTrainer,
        train.Train,
        train.Continue,
        train.Refine,
        evaluate.Evaluate,
        training_settings.ResetSetting,
        training_settings.AddBox,
        training.TrainPanel,
    ),
    properties=((bpy.types.Object, "gs_training", TrainingSettings),),
    constant_handlers=(
        (bpy.app.handlers.load_pre, background.abandon_all),
        (bpy.app.handlers.exit_pre, background.stop_all),
    ),
    menu_entries=((bpy.types.STATUSBAR_HT_header, menus.draw_status),),
    stop=background.abandon_all,
    release=release,
)
