"""Retakes docs/images, from the courtyard that the demo photographs.

BLENDER_GS_WINDOW=... python -m tests.window.pictures CAPTURE
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from kernel_build.paths import ROOT
from tests.window.launch import run_in_window

SIZE = (1400, 900)
STATUS_BAR = 24  # pixels, cut off since it names the folder that a file was saved in

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("capture", type=Path)
    job = {"capture": str(parser.parse_args().capture.resolve())}
    with TemporaryDirectory() as folder:
        run_in_window(Path(__file__).with_name("illustrator.py"), folder, job, size=SIZE, seconds=7200)
        (ROOT / "docs/images").mkdir(exist_ok=True)
        for path in Path(folder).glob("*.png"):
            with Image.open(path) as image:
                picture = image.crop((0, 0, image.width, image.height - STATUS_BAR))
                picture.save(ROOT / f"docs/images/{path.stem}.webp", quality=85, method=6)
