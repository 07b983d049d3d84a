"""Exported web pages against our own renderer, in headless Chromium with the network off.

Each model's page is opened at the first camera of its orbit. The reference is the model itself, so the score
includes what the page's SOG loses.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.browser import offline_browser
from blender_gs import api
from blender_gs.core.files import size_text
from blender_gs.formats.splat_files import write_splats
from blender_gs.framing.presentation import orbiting

SIZE = (640, 480)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="runs' folders or splat files")
    parser.add_argument(
        "-o", "--output", type=Path, help="a folder for the pages, and the two pictures of each"
    )
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, offline_browser() as browser:
        for model in options.models:
            splats, cameras = api.read_splats(model), model / "cameras.json"
            shot = orbiting(splats, list(api.read_cameras(cameras).values()) if cameras.is_file() else [])
            page = Path(options.output or scratch, f"{model.name}.html")
            size = write_splats(page, splats, present=lambda _, shot=shot: shot)
            camera = shot.cameras[0].resized(*SIZE)
            ours = api.SplatRenderer(splats).render(camera, supersampling=1)[..., :3]
            browser.open(page, SIZE)
            theirs = browser.picture()
            psnr = -10 * np.log10(np.mean((ours - theirs) ** 2))
            print(f"{model.name}: {len(splats):,} splats, {size_text(size)}, {psnr:.1f} dB", flush=True)
            both = np.rint(255 * np.hstack([ours, theirs])).astype(np.uint8)
            Image.fromarray(both).save(page.with_suffix(".png"))
        schemes = sorted({url.partition(":")[0] for url in browser.requests})
        print(f"Requests: {', '.join(schemes)}. Errors: {browser.complaints or 'none'}")


if __name__ == "__main__":
    main()
