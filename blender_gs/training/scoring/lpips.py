"""LPIPS (Zhang et al. 2018) on VGG, from torchmetrics.

It runs in a process of its own. torch and pycolmap each bring an OpenMP runtime, and on a Mac or on Windows
a process that loads two is aborted.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.error import URLError

from ...core.errors import UserError
from ...core.launch import module_command
from .metrics import Pixels

LEAST_SIDE = 16  # VGG halves a picture four times

type Lpips = Callable[[Pixels, Pixels], float]


@contextmanager
def open_lpips(device: str) -> Iterator[Lpips]:
    """Yields a function that scores two (height, width, 3) images in [0, 1].

    The first use downloads VGG's weights.
    """
    command = module_command(sys.executable, "training.scoring.lpips", [device])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:

        def lpips(image: Pixels, reference: Pixels) -> float:
            assert process.stdin
            assert process.stdout
            if min(image.shape[:2]) < LEAST_SIDE:
                raise UserError(f"LPIPS needs photos of at least {LEAST_SIDE} pixels a side.")
            with suppress(OSError):  # A process that has ended says why in its answer.
                pickle.dump((image, reference), process.stdin)
            answer = process.stdout.readline().decode().strip()
            try:
                return float(answer)
            except ValueError:
                raise UserError(answer or f"LPIPS failed, with status {process.wait()}.") from None

        yield lpips


def main() -> None:
    """Answers each pair of images on the input with a line: their score, or why there is none."""
    answers, sys.stdout = sys.stdout, sys.stderr  # torch announces its download on the output
    try:
        lpips = _load(sys.argv[1])
    except UserError as error:
        answers.buffer.write(f"{error}\n".encode())
        return
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        print(lpips(*pickle.load(sys.stdin.buffer)), file=answers, flush=True)


def _load(device: str) -> Lpips:
    try:
        import torch
        from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

        network = LearnedPerceptualImagePatchSimilarity("vgg", normalize=True)
    except ImportError as error:
        raise UserError('LPIPS is not installed. Run: pip install ".[lpips]"') from error
    except URLError as error:
        raise UserError(
            f"LPIPS needs VGG's weights from download.pytorch.org, which cannot be reached: {error.reason}. "
            f"Go online, or put vgg16-397923af.pth into {torch.hub.get_dir()}/checkpoints."
        ) from error
    device = device if torch.cuda.is_available() else "cpu"
    network.to(device)

    def lpips(image: Pixels, reference: Pixels) -> float:
        with torch.no_grad():
            planes = (torch.from_numpy(each).float().permute(2, 0, 1)[None] for each in (image, reference))
            return float(network(*(each.to(device) for each in planes)))

    return lpips
