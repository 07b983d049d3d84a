"""Deleting the copy of PyTorch that release 0.1.0 downloaded for training, which no longer needs it."""

import shutil
from pathlib import Path

import bpy

from ..jobs.job import Job
from ..scene import preferences
from . import background, titles


def old_trainer_folders() -> list[Path]:
    """Returns the Python environments that 0.1.0 made, and their downloads.

    One that the user has chosen as the trainer's Python in the preferences is left out.
    """
    home, in_use = preferences.extension_folder(), preferences.trainer_python()
    folders = (*home.glob("py3[0-9][0-9]"), *home.glob("py3[0-9][0-9]-downloads"))
    return [folder for folder in folders if not (in_use and in_use.is_relative_to(folder))]


class DeleteOldTrainer(bpy.types.Operator):
    """Delete the PyTorch that version 0.1.0 downloaded (up to 6 GB). Training no longer needs it"""

    bl_idname = "gs.delete_old_trainer"
    bl_label = "Delete Old Trainer"

    @classmethod
    def poll(cls, _context: bpy.types.Context) -> bool:
        cls.poll_message_set("There is no old trainer to delete")
        return bool(old_trainer_folders()) and not background.is_running(titles.OLD_TRAINER)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        message = "Training no longer needs it. Your runs and splats are kept."
        return context.window_manager.invoke_confirm(self, event, message=message, confirm_text="Delete")

    def execute(self, _context: bpy.types.Context) -> set[str]:
        folders = old_trainer_folders()

        def delete(job: Job) -> None:
            for folder in job.counted(folders, "Deleting the old trainer"):
                shutil.rmtree(folder)

        return background.run(self, titles.OLD_TRAINER, delete, lambda *_: "The old trainer is deleted.")
