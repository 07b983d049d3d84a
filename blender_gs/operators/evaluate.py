"""The Score button."""

import os
import tempfile
from pathlib import Path
from typing import Any, cast

import bpy

from ..core.errors import UserError
from ..formats.ply import write_ply
from ..jobs import runs, worker
from ..jobs.job import Job
from ..scene import preferences
from ..scene.captures import capture_files, capture_objects
from ..scene.training import run_folders, trained_objects, training_settings
from ..training.runs.results import TestScores
from ..training.runs.run_folder import read_metrics, save_metrics
from ..training.scoring import wording
from . import background, titles

NEEDS_LPIPS = "LPIPS needs PyTorch. In the add-on's preferences, name a Python that has the lpips extra."

last_folder: Path | None = None


class Evaluate(bpy.types.Operator):
    """Score these splats, as edited, on the capture's test photos, and put each photo beside its render"""

    bl_idname = "gs.evaluate"
    bl_label = "Score"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        if background.is_running(titles.SCORING):
            return background.unavailable(cls, "Wait for the scores that are under way")
        cls.poll_message_set("Select splats, and import the capture that they show")
        return bool(trained_objects.current_splats(context))

    def execute(self, context: bpy.types.Context) -> set[str]:
        root, obj = capture_objects.current_capture(context), trained_objects.current_splats(context)
        assert root
        has_lpips, (capture, photos) = root.gs_training.lpips, capture_files.source(root)
        python = preferences.trainer_python() if has_lpips else None
        if has_lpips and not python:
            return background.refuse(self, NEEDS_LPIPS)
        if has_lpips and not (bpy.app.online_access or _has_weights()):
            return background.refuse(
                self, "LPIPS must download its weights. Allow Online Access, or turn it off."
            )
        try:
            contents, chosen = trained_objects.Contents.of(obj, as_seen=True), training_settings.chosen(root)
            trained = read_metrics(run) if (run := run_folders.of(obj)) else {}
        except UserError as error:
            return background.refuse(self, str(error))
        # As the splats were trained, where that is known.
        options = {name: trained.get(name, chosen.get(name)) for name in ("width", "background")}
        if options["background"] == "random":
            options["background"] = None
        options |= {
            "from_run": run,
            "images": photos,
            "device": preferences.device(),
            "mask_meaning": chosen.get("mask_meaning"),
            "check_poses": chosen.get("check_poses"),
        }
        name, parent = f"{root.name} scores", run_folders.home()

        def score(job: Job) -> tuple[dict[str, Any], Path]:
            job.status("Handing the splats over")
            with runs.new_folder(parent, name) as folder, tempfile.TemporaryDirectory() as scratch:
                write_ply(file := Path(scratch, "splats.ply"), contents.in_capture())
                flags = worker.flags(options | {"output": folder, "lpips": has_lpips})
                result = worker.run(job, python, ["eval", file, capture, *flags])
                save_metrics(folder, cast("TestScores", result))
            return result, folder

        def finish(scored: tuple[dict[str, Any], Path], *_: object) -> str:
            global last_folder
            last_folder = scored[1]
            return f"{wording.summary(scored[0])}. Each photo's scores and picture are in {scored[1]}"

        return background.run(self, titles.SCORING, score, finish)


def _has_weights() -> bool:
    """Tells whether the VGG weights that LPIPS needs are in torch.hub's cache already."""
    home = os.environ.get("TORCH_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "torch")
    return any(Path(home).expanduser().glob("hub/checkpoints/vgg16-*.pth"))
