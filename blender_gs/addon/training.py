"""Training, and the jobs that run in the background."""

import bpy

from ..operators import background, evaluate, install_trainer, train, training_settings
from ..panels import loss_curve, menus, training
from ..scene.training_settings import TrainingSettings
from .part import Part


def _stop() -> None:
    background.abandon_all()
    loss_curve.release()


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
    handlers=(
        (bpy.app.handlers.load_pre, background.abandon_all),
        (bpy.app.handlers.exit_pre, background.stop_all),
    ),
    menu_entries=((bpy.types.STATUSBAR_HT_header, menus.draw_status),),
    stop=_stop,
)
