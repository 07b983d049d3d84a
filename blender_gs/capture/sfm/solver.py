"""From matches to a judged model: the quickest way first, and others while the verdict is poor."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.progress import Observer
from . import loops
from .adjustment import Freedom
from .descriptors import Matches
from .features import Keypoints
from .lenses import bend_between, is_plausible
from .links import verify
from .mapping import complete, solve_incrementally
from .matching import Pair
from .scene import Evidence, cameras_in
from .shot import Shot
from .skeleton import solve_skeleton
from .verdict import Verdict, judge

SAME_LENS = 1.0  # degrees; links that were found through a lens further off than this are found again


@dataclass(frozen=True, eq=False)
class Solution:
    model: Any  # pycolmap's, on the working copies
    freedom: Freedom
    verdict: Verdict


def solve(
    shots: Sequence[Shot],
    keypoints: Sequence[Keypoints],
    matches: Mapping[Pair, Matches],
    cameras: Sequence[Any],
    observer: Observer,
) -> Solution | None:
    def evidence_through(cameras: Sequence[Any]) -> Evidence:
        links = verify(matches, keypoints, cameras, observer)
        observer.status("Placing the photos")
        believed = loops.agreeing_in_rotation(links, shots)
        return Evidence(shots, keypoints, cameras, believed, list(set(links) - set(believed)))

    # First without loops, which could fold the path. That model gives the lenses, and checks the loops.
    evidence = evidence_through(cameras)
    steps = loops.without_loops(evidence.links, shots)
    skeleton = solve_skeleton(replace(evidence, links=steps), observer)
    checked, freedom = evidence, None
    if skeleton:
        refined = cameras_in(skeleton[0], cameras)
        if all(map(is_plausible, refined)):
            if np.median(list(map(bend_between, cameras, refined))) > SAME_LENS:
                evidence = evidence_through(refined)
            evidence, freedom = replace(evidence, cameras=refined), skeleton[1]
        checked = replace(evidence, links=loops.agreeing_in_position(evidence, skeleton[0]))

    def ways() -> Iterator[tuple[Evidence, tuple[Any, Freedom] | None]]:
        yield checked, skeleton if checked.links == steps else solve_skeleton(checked, observer, freedom)
        observer.status("Placing the photos in another way")
        if len(checked.links) < len(evidence.links):  # the model that checked the loops may have been wrong
            yield evidence, solve_skeleton(evidence, observer, freedom)
        if checked.links != steps and (best is None or best.verdict.is_broken):
            yield replace(evidence, links=steps), skeleton
        afresh = replace(checked, cameras=cameras)
        yield afresh, solve_incrementally(afresh, observer)

    best: Solution | None = None
    for used, start in ways():
        if start:
            model = complete(used, *start, observer)
            verdict = judge(model, used)
            if best is None or verdict.merit > best.verdict.merit:
                best = Solution(model, start[1], verdict)
            if best.verdict.is_good:
                break
    return best
