"""Training, and the jobs that run in the background."""

import bpy
from bpy.app import handlers

from ..operators import (
    background,
    copy_diagnostics,
    delete_old_trainer,
    evaluate,
    open_run,
    stop,
    train,
    training_settings,
)
from ..operators.training_job import forget_training
from ..panels import menus, training
from ..panels.loss_curve import release_curve
from ..scene.training.run_folders import after_saving
from ..scene.training.training_settings import TrainingSettings
from .part import Part

PART = Part(
    classes=(
        TrainingSettings,
        stop.Stop,
        copy_diagnostics.CopyDiagnostics,
        delete_old_trainer.DeleteOldTrainer,
        train.Train,
        train.Continue,
        train.Refine,
        open_run.OpenRun,
        open_run.ForgetRun,
        evaluate.Evaluate,
        training_settings.ResetSetting,
        training_settings.AddBox,
        training.TrainPanel,
    ),
    properties=((bpy.types.Object, "gs_training", TrainingSettings),),
    handlers=(
        (handlers.load_pre, forget_training),
        (handlers.save_post, after_saving),
        (handlers.load_pre, background.abandon_all),
    ),
    menu_entries=((bpy.types.STATUSBAR_HT_header, menus.draw_status),),
    stop=background.end_all,  # also on quitting, when Blender disables every add-on
    releases=(forget_training, release_curve),
)
