"""Our times beside gsplat's best, on the same models in the same process."""

import math
import time
import traceback

from blender_gs.raster.renderer import Instance, Renderer
from blender_gs.training.scoring.metrics import psnr

from .bench import Bench
from .profiling import kernel_us
from .workloads import Round, Steps, Workload, standard_workloads, time_rounds

FINALISTS = 2


def _compare(bench: Bench, workload: Workload) -> Round:
    """Returns a round of gsplat's at its best settings."""
    from .gsplat_peer import FRAME_SETTINGS, STEP_SETTINGS, Peer, Settings

    backend, cameras, rounds = bench.backend, workload.cameras, bench.options.rounds
    peer, is_step = Peer(backend, workload.stored.splats(), cameras), isinstance(workload, Steps)

    def round_with(settings: Settings) -> Round:
        return peer.steps(settings, workload.photos) if isinstance(workload, Steps) else peer.frames(settings)

    tried = {}
    for settings in STEP_SETTINGS if is_step else FRAME_SETTINGS:
        try:
            tried[settings] = time_rounds(round_with(settings), 1, len(cameras))["ms"]
        except (RuntimeError, AssertionError, TypeError):
            bench.emit(f"{workload.name} {settings}", ok=False, error=traceback.format_exc(-2)[-300:])
    finals = {
        s: time_rounds(round_with(s), rounds, len(cameras))
        for s in sorted(tried, key=tried.__getitem__)[:FINALISTS]
    }
    best = min(finals, key=lambda settings: finals[settings]["ms"])
    ours = workload.time(backend, rounds)

    # A ratio means something only if both computed the same.
    image = Renderer(backend).render([Instance(workload.model)], cameras[0])[..., :3]
    agreement = psnr(image, peer.image(best, 0))
    is_same = not isinstance(workload, Steps) or math.isclose(peer.loss, workload.loss, rel_tol=2e-3)
    bench.emit(
        workload.name,
        ok=is_same and agreement > 45,
        ratio=finals[best]["ms"] / ours["ms"],
        our_ms=ours["ms"],
        gsplat_ms=finals[best]["ms"],
        settings=list(best),
        agreement_db=agreement,
        detail={"ours": ours, "gsplat": finals[best], "tried": [[*s, ms] for s, ms in tried.items()]},
    )
    return round_with(best)


def build(bench: Bench) -> None:
    """gsplat compiles itself at its first use, which takes minutes."""
    started = time.perf_counter()
    from gsplat.cuda._backend import _C  # type: ignore[import-not-found]

    bench.emit("gsplat", ok=_C is not None, seconds=time.perf_counter() - started)


def run(bench: Bench) -> None:
    best = [(w.name, len(w.cameras), _compare(bench, w)) for w in standard_workloads(bench)]
    for name, items, theirs in best:
        kernels = kernel_us(theirs, items, bench.backend.torch_device)
        # Where this is well under gsplat's time, it was waiting for the host.
        bench.emit(name, gsplat_kernels_ms=sum(map(sum, kernels.values())) / 1e3, detail=kernels)
