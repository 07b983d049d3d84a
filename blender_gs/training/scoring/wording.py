"""Scores in words."""

from collections.abc import Mapping
from typing import Any

SEEN = "These splats were trained without --eval or Hold Out, so they have seen their test photos."


def described(scores: Mapping[str, Any]) -> str:
    lpips = f", LPIPS {scores['lpips']:.4f}" if "lpips" in scores else ""
    return f"PSNR {scores['psnr']:.2f} dB, SSIM {scores['ssim']:.4f}{lpips}"


def summary(result: Mapping[str, Any]) -> str:
    plain = result["psnr_without_vignette"]
    aside = "" if plain == result["psnr"] else f" ({plain:.2f} dB without the lens's vignette)"
    # A run of 0.1.0 has no such score.
    matched = f"; {result['psnr_matched']:.2f} dB with colours matched" if "psnr_matched" in result else ""
    if "psnr_unaligned" in result:
        matched += f"; {result['psnr_unaligned']:.2f} dB before their cameras were aligned to the splats"
    return f"{described(result)} on {len(result['per_view'])} test photos{aside}{matched}"
