"""From matches to a checked model: the quickest method first, and others while the result is poor."""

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
from .matching import GOOD, Pair
from .scene import Evidence, cameras_in
from .shot import Shot
from .skeleton import solve_skeleton
from .verdict import Verdict, judge

SAME_LENS = 1.0  # degrees; if the refined lenses differ by more, the pairs are verified again
CLEARLY_BETTER = 1.01  # of the merit; the earlier ways close the loops, which the merit does not count

type Start = tuple[Any, Freedom]  # a model with some cameras and points, and how free its lenses may be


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
    best: Solution | None = None
    for evidence, start in _ways(shots, keypoints, matches, cameras, observer):
        if start:
            model = complete(evidence, *start, observer)
            verdict = judge(model, evidence)
            if best is None or verdict.merit > CLEARLY_BETTER * best.verdict.merit:
                best = Solution(model, start[1], verdict)
            if verdict.is_good and best.verdict is verdict:
                break
        observer.status("Placing the photos in another way")
    return best


def _ways(
    shots: Sequence[Shot],
    keypoints: Sequence[Keypoints],
    matches: Mapping[Pair, Matches],
    cameras: Sequence[Any],
    observer: Observer,
) -> Iterator[tuple[Evidence, Start | None]]:
    """Each solver first goes without loops, which could fold the path.

    That open path gives the lenses and checks the loops. It is also what remains if closing them goes wrong.
    """

    def evidence_through(cameras: Sequence[Any], matches: Mapping[Pair, Matches]) -> Evidence:
        links = verify(matches, keypoints, cameras, observer)
        observer.status("Placing the photos")
        believed = loops.agreeing_in_rotation(links, shots)
        # A set's own order follows addresses in memory, and would differ from one run to the next.
        doubted = sorted(set(links) - set(believed), key=lambda link: (link.first, link.second))
        return Evidence(shots, keypoints, cameras, believed, doubted)

    first = evidence_through(cameras, matches)
    for solver in (solve_skeleton, solve_incrementally):
        evidence, steps = first, loops.without_loops(first.links, shots)
        if solver is solve_incrementally:  # it needs no link's rotation, so a wrong one does no harm
            steps += [link for link in first.doubted if link.gap == 1 and loops.is_step(link, shots)]
        path = solver(replace(first, links=steps), observer)
        if path is None or not all(map(is_plausible, refined := cameras_in(path[0], cameras))):
            yield first, solver(first, observer)
            continue
        if len(steps) < len(first.links) + len(first.doubted):
            if np.median(list(map(bend_between, cameras, refined))) > SAME_LENS:
                linked = {(link.first, link.second) for link in (*first.links, *first.doubted)}
                again = {pair: each for pair, each in matches.items() if pair in linked or each.clear >= GOOD}
                evidence = evidence_through(refined, again)
            evidence = replace(evidence, cameras=refined)
            evidence = replace(evidence, links=loops.agreeing_in_position(evidence, path[0]))
        if evidence.links != steps:
            yield evidence, solve_skeleton(evidence, observer, path[1])
        yield evidence, path
