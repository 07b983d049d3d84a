"""Installing the trainer's environment, and asking first."""

from functools import reduce

import bpy
from bpy.props import EnumProperty

from ..jobs.environment import Environment
from ..jobs.job import Job
from ..scene import preferences
from . import background, titles

EXTRAS = {"lpips": "Also the packages that score by LPIPS", "tensorboard": "Also TensorBoard"}
NOT_INSTALLED = (
    "The trainer is not installed. Call bpy.ops.gs.install_trainer(), "
    f"or set {preferences.PYTHON_VARIABLE} to a Python that has it."
)
OFFLINE = (
    "The trainer must be downloaded, and Blender is offline.\n"
    "Turn on Preferences > System > Network > Allow Online Access,\n"
    "or name a folder of wheels in this add-on's preferences."
)


def _is_unused(operator_type: type[bpy.types.Operator]) -> bool:
    return not background.jobs or background.unavailable(operator_type, "Wait for the job that is under way")


def _is_offline() -> bool:
    return not (bpy.app.online_access or preferences.private_environment().wheels)


def ask(
    operator: bpy.types.Operator, context: bpy.types.Context, event: bpy.types.Event, confirm_text: str
) -> set[str]:
    """The operator runs if the user agrees."""
    environment = preferences.private_environment()
    if _is_offline():
        return background.refuse(operator, OFFLINE)
    if environment.wheels:
        message = f"Training needs PyTorch and some smaller packages, from {environment.wheels}."
    elif environment.has_torch:
        message = "The trainer is brought up to date, from PyPI. What it has is kept."
    else:
        message = f"Training needs {environment.build().description}"
    return context.window_manager.invoke_confirm(
        operator,
        event,
        title="Install the Trainer?",
        message=message,
        confirm_text=confirm_text,
        icon="QUESTION",
    )


class InstallTrainer(bpy.types.Operator):
    """Download PyTorch and the trainer's other packages into a private folder"""

    bl_idname = "gs.install_trainer"
    bl_label = "Install Trainer"

    extra: EnumProperty(
        name="Extra",
        description="What to install besides the trainer",
        items=[(name, name, text) for name, text in ({"none": "The trainer alone"} | EXTRAS).items()],
        options={"HIDDEN", "SKIP_SAVE"},
    )

    @classmethod
    def poll(cls, _context: bpy.types.Context) -> bool:
        return _is_unused(cls)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return ask(self, context, event, "Install")

    def execute(self, _context: bpy.types.Context) -> set[str]:
        if _is_offline():
            return background.refuse(self, OFFLINE)
        environment = preferences.private_environment()
        if self.extra != "none":
            extras = [name for name in EXTRAS if name == self.extra or environment.with_extra(name).is_ready]
            environment = reduce(Environment.with_extra, extras, environment)
        return background.run(
            self, titles.INSTALL, environment.install, lambda *_: "The trainer is installed."
        )


class RemoveTrainer(bpy.types.Operator):
    """Delete the trainer's packages. Runs and splats are kept"""

    bl_idname = "gs.remove_trainer"
    bl_label = "Remove Trainer"

    @classmethod
    def poll(cls, _context: bpy.types.Context) -> bool:
        return _is_unused(cls)

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        return context.window_manager.invoke_confirm(self, event, confirm_text="Remove")

    def execute(self, _context: bpy.types.Context) -> set[str]:
        environment = preferences.private_environment()

        def remove(job: Job) -> None:
            job.status("Removing the trainer")
            environment.remove()

        return background.run(self, titles.INSTALL, remove, lambda *_: "The trainer is removed.")
