"""LPIPS (Zhang et al. 2018) on VGG, from torchmetrics."""

from collections.abc import Callable
from contextlib import redirect_stdout
from sys import stderr
from urllib.error import URLError

from ...core.errors import UserError
from .metrics import Pixels

LEAST_SIDE = 16  # VGG halves a picture four times


def open_lpips(device: str) -> Callable[[Pixels, Pixels], float]:
    """A function of two (height, width, 3) images in [0, 1]. The first use downloads VGG's weights."""
    try:
        import torch
        from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

        with redirect_stdout(stderr):  # torch announces its download where our results go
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
        if min(image.shape[:2]) < LEAST_SIDE:
            raise UserError(f"LPIPS needs photos of at least {LEAST_SIDE} pixels a side.")
        with torch.no_grad():
            planes = (torch.from_numpy(each).float().permute(2, 0, 1)[None] for each in (image, reference))
            return float(network(*(each.to(device) for each in planes)))

    return lpips
