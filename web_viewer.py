"""Fetches the viewer that exported web pages are built on: PlayCanvas's SuperSplat Viewer, from npm.

    python -m web_viewer

Its files go into the package, which the add-on's zip and the wheel carry. They are not committed.
"""

import base64
import hashlib
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

PACKAGE = "@playcanvas/supersplat-viewer@1.44.0"
# What `npm view PACKAGE dist.integrity` prints.
INTEGRITY = "sha512-Yfg2yl465pp8EZ6voTGu6JTas45TMRQqxAnVXdzi13lKqh/gSdxnDAliSk/p7w2pK/4s+pVpUZu7ysPiNVvrHg=="
MEMBERS = ("public/index.js", "public/index.css", "LICENSE", "THIRD_PARTY_NOTICES.md")
FOLDER = Path(__file__).resolve().parent / "blender_gs" / "formats" / "viewer"


class Unavailable(SystemExit):
    """npm is missing, or could not get the package. Uncaught, it ends the build with its message."""


def fetch(folder: Path = FOLDER) -> list[Path]:
    """The viewer's files. They are downloaded only if the folder does not hold this version."""
    files = {member: folder / PurePosixPath(member).name for member in MEMBERS}
    stamp = folder / "integrity"
    if not (all(map(Path.exists, (stamp, *files.values()))) and stamp.read_text() == INTEGRITY):
        with TemporaryDirectory() as scratch, tarfile.open(_download(Path(scratch))) as archive:
            folder.mkdir(parents=True, exist_ok=True)
            for member, file in files.items():
                content = archive.extractfile(f"package/{member}")
                assert content
                file.write_bytes(content.read())
        stamp.write_text(INTEGRITY)
    return list(files.values())


def _download(folder: Path) -> Path:
    if not (npm := shutil.which("npm")):
        raise Unavailable("The viewer for web pages is fetched with npm. Install Node.js, which brings it.")
    result = subprocess.run([npm, "pack", "--loglevel=error", PACKAGE], cwd=folder, capture_output=True)
    if result.returncode:
        raise Unavailable(f"npm could not fetch {PACKAGE}:\n{result.stderr.decode(errors='replace')}")
    (tarball,) = folder.glob("*.tgz")
    digest = base64.b64encode(hashlib.sha512(tarball.read_bytes()).digest()).decode()
    if f"sha512-{digest}" != INTEGRITY:
        sys.exit(f"npm's copy of {PACKAGE} does not have the pinned hash, so it was not used.")
    return tarball


def fetch_if_possible() -> list[Path]:
    """The library works without the viewer, but for writing web pages."""
    try:
        return fetch()
    except Unavailable as reason:
        print(f"{reason}\nWithout it, exporting a web page is refused.", file=sys.stderr)
        return []


if __name__ == "__main__":
    fetch_if_possible()
