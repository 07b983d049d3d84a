"""Scoring, which reads its photos anew, and must not end a training when one has gone."""

from collections.abc import Callable, Sequence

from ...capture.capture import View, listed
from ...capture.photos import load_layers
from ...core.errors import UserError
from ...core.progress import Observer
from ...core.threads import map_ahead
from ..settings.run_settings import LEAST_WIDTH
from .job import Job


def problems(views: Sequence[View]) -> dict[str, UserError]:
    """By name, for the photos that cannot be read."""

    def problem(view: View) -> UserError | None:
        try:
            load_layers(view, LEAST_WIDTH)
        except UserError as error:
            return error
        return None

    return {view.name: error for view, error in zip(views, map_ahead(problem, views), strict=True) if error}


def scored[Result](job: Job, score: Callable[[Sequence[View]], Result]) -> Result | None:
    """The scores of the run's test photos, or None if there are none or the scoring fails."""
    with job.by_products.making("the scores"):
        return on_readable(score, job.test_views, job.observer)
    return None


def on_readable[Result](
    work: Callable[[Sequence[View]], Result], views: Sequence[View], observer: Observer | None = None
) -> Result | None:
    """None if no photo is left. `observer` hears of those that are left out."""
    try:
        return work(views) if views else None
    except UserError:
        if not (lost := problems(views)):
            raise
    if observer:
        observer.note(f"The scores leave out the photos that cannot be read: {listed(list(lost))}.")
    return on_readable(work, [view for view in views if view.name not in lost], observer)
