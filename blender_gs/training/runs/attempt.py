"""One try at a run: from its start or its checkpoint, through its steps, to its result."""

import mmap
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial

from ...capture.capture import View, sample
from ...core.splats import Splats
from ...formats.splat_files import read_splats
from ..scoring.evaluation import Scores, evaluate
from .by_products import TEST_CAMERAS
from .callbacks import Callbacks
from .conclusion import Outcome, conclude, described
from .context import RunContext
from .curves import Curves
from .recovery import Backoff, guarded
from .results import Metrics
from .run_folder import model_path, save_record, stopped_model
from .saving import Saver, failure_of
from .scores import on_readable
from .trainer_setup import TrainerSetup, set_up_trainer
from .verdict import judge_splats

# Address space that is held back during training and never touched. Under a limit on it, a full training
# would otherwise leave none for a thread that saves, and Python would wait for that thread for ever.
SAVING_RESERVE = 2**27
COMPARED_PHOTOS = 24  # A run without test photos uses this many others to tell whether more steps helped.


def attempt(run: RunContext, saver: Saver, backoff: Backoff) -> Metrics:
    observer, place = run.observer, run.folder
    setup = set_up_trainer(run, saver, backoff)
    trainer, seconds = setup.trainer, setup.seconds
    curves = Curves(run, trainer.steps_done)
    callbacks = Callbacks(run, setup, curves, saver)
    superseded = stopped_model(place)
    with guarded(trainer, callbacks.checkpoint, saver, backoff, observer):
        if setup.has_new_start:  # Otherwise a resume after a kill would bring the old splats back.
            saver.checkpoint(callbacks.checkpoint())
        save_record(place, run.record)
        observer.status(f"Training on {len(setup.views)} photos with {trainer.backend.description}")
        with mmap.mmap(-1, SAVING_RESERVE):
            trainer.run(callbacks.report, observer.should_stop, callbacks.after_step)

        observer.status("Saving")
        is_stopped = trainer.steps_done < trainer.recipe.steps
        problem = failure_of(partial(saver.checkpoint, callbacks.checkpoint())) if is_stopped else None
        step, splats = trainer.result()
        saver.save_result(splats, step)
        last_point = callbacks.measure()
        if is_stopped:
            trainer.prepared.archive_photos()
        if problem:  # the splats are smaller, and did fit
            observer.note(f"{problem} A resume will go back to step {saver.step:,}.")
    description, backend = _described(run, setup), trainer.backend
    score = partial(evaluate, backend=backend, **trainer.scoring)
    views = list(map(trainer.refined, run.views))
    test_views = unaligned = list(map(trainer.reviewer.with_lens, run.test_views))
    with run.by_product(TEST_CAMERAS):
        test_views = list(map(trainer.refined, run.test_views))
    run = replace(run, views=views, test_views=test_views)
    for note in trainer.reviewer.notes():
        observer.note(note)
    sound_views = trainer.reviewer.findings.without_faults(views, [view.name for view in setup.views])
    del setup, trainer, callbacks  # the renders below need their memory

    if run.record.finished_at and not is_stopped and (earlier := _better_earlier_result(run, splats, score)):
        saver.save_result(splats := earlier, step)
        description["kept_step"] = run.record.finished_at
    metrics = Metrics(steps=step, splats=len(splats), stopped=is_stopped) | description
    verdict = partial(judge_splats, replace(run, views=sound_views), splats, backend.name)
    outcome = Outcome(
        metrics, splats.sh_degree, last_point, seconds, partial(score, splats), unaligned, verdict
    )
    return conclude(run, outcome, saver, curves, superseded)


def _better_earlier_result(
    run: RunContext, splats: Splats, score: Callable[[Splats, Sequence[View]], Scores]
) -> Splats | None:
    """Returns the run's earlier result if more steps have made the splats worse, and otherwise None."""
    step, views = run.record.finished_at, run.test_views or sample(run.views, COMPARED_PHOTOS)
    with run.by_product(f"the comparison with step {step:,}"):
        run.observer.status(f"Comparing the result with that of step {step:,}")
        earlier = read_splats(model_path(run.folder, step), run.observer.note)
        before, after = (on_readable(partial(score, each), views) for each in (earlier, splats))
        if before and after and after.psnr < before.psnr:
            run.observer.note(
                f"More steps did not help ({after.psnr:.2f} dB against {before.psnr:.2f} dB), "
                f"so the result keeps the splats of step {step:,}."
            )
            return earlier
    return None


def _described(run: RunContext, setup: TrainerSetup) -> Metrics:
    trainer = setup.trainer
    return described(run, setup.device) | {
        "splat_steps": trainer.splat_steps,
        "loop_seconds": trainer.loop_seconds,
        "vignette": trainer.vignette,
        "cutouts_are_empty": trainer.scoring["empty"],
        "recipe": asdict(trainer.recipe),
    }
